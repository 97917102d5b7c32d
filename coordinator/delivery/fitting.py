"""Forwards until the runner imports the new name."""

from coordinator.delivery.writing.fitting import *  # noqa: F403
