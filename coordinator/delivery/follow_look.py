"""Forwards until the runner imports the new name."""

from coordinator.delivery.following.findings import *  # noqa: F403
