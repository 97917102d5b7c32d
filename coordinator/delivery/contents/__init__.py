"""Which work a delivery takes, and the commits that it becomes."""
