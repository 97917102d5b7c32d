"""Forwards until the runner imports the new name."""

from coordinator.delivery.writing.conventions import *  # noqa: F403
