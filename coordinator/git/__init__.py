"""What a run does with git."""
