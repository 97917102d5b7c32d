"""Other tools' queues, kept as tasks."""
