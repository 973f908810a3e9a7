"""Images, curves and tables with known truth, for the demo, for training and for tests."""
