"""The declaration of every stored table."""
