"""Forwards until the runner imports the new name."""

from coordinator.delivery.following.rules import *  # noqa: F403
