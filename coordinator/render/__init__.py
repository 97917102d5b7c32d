"""Records as JSON, text, diagrams and pictures."""
