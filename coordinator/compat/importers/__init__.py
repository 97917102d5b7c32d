"""The files of other task trackers."""
