"""Tests that were written before their code wait off the branch until a change passes them.

Their heirs are the tasks that depend on their writer, directly or not.
"""

from typing import NamedTuple

from datalayer.model.changes import Change

SHOWN = "its tests fail for now, and wait for a later task to pass them"


class Prospect(NamedTuple):
    """The chances of one task's tests, as another task sees them, or the writer itself."""

    is_heir: bool
    has_hope: bool
    """Another open task has yet to be tried with them. An heir can count only on other heirs."""
    is_contested: bool
    """A change that may help to pass them is on its way to the branch."""


class Situation(NamedTuple):
    waiting: dict[Change, Prospect]
    """Those of the task's plan, and those that it is an heir of, oldest first."""
    own: Prospect
    """For tests of the task's own."""
    completed: frozenset[str]
    """The tasks around all those that are done. Once there are more, the tests may pass where they did not."""
