"""Plan items, built from the nodes that a strategy chose."""
