"""The steps of an attempt, as functions. Each runs in a thread, and returns what it found to the loop."""
