"""The operations that every front calls."""
