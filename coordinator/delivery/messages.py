"""Forwards until the runner imports the new name."""

from coordinator.delivery.writing.messages import *  # noqa: F403
