"""What agents and people are told about the work."""
