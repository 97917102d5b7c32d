"""Questions about many items at once. Nothing here writes."""
