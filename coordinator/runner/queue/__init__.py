"""The merge queue. `state` decides, and `driver` acts."""
