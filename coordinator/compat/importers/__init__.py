"""Importers for the files of other task trackers."""
