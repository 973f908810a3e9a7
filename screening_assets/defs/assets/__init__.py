"""The assets: what each one reads, and the method it calls."""
