"""Every error that jetpack raises on purpose. A `code` is the same in every front."""


class JetpackError(Exception):
    """The message gives the cause and the remedy."""

    code = "error"


class Invalid(JetpackError, ValueError):
    code = "invalid"


class NotFound(JetpackError, LookupError):
    code = "not_found"


class Exists(Invalid):
    code = "exists"


class Cycle(Invalid):
    code = "cycle"


class Refused(JetpackError):
    """The request is well formed, but the state of the item does not allow it."""

    code = "refused"


class Held(Refused):
    """Another agent has the task, or one of its files."""

    code = "held"


class LeaseLost(Refused):
    """The claim has ended. Stop work and claim again."""

    code = "lease_lost"


class Outdated(Refused):
    """A change was made for an earlier text of its task."""


class Blocked(Refused):
    code = "blocked"


class NotALeaf(Refused):
    code = "not_a_leaf"


class IllegalTransition(Refused):
    code = "illegal_transition"


class HasDependents(Refused):
    code = "has_dependents"


class StoreError(JetpackError):
    """The store cannot be reached, read or written."""

    code = "store_error"


class ReadOnlyStore(StoreError):
    pass


class NewerFormat(StoreError):
    pass


class Interrupted(StoreError):
    """The connection or the transaction ended early, and another try may succeed."""


class Contended(Interrupted):
    """Work under the shared lock hit a conflict or skipped locked rows. It is retried under the exclusive lock."""
