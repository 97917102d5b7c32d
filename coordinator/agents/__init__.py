"""The coding agents that a run knows how to start."""
