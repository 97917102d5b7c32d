"""The ways in which a call of gh can fail."""

from datalayer import Invalid, JetpackError


class GhError(JetpackError):
    code = "github_error"

    def __init__(self, message: str, said: str = "") -> None:
        super().__init__(message)
        self.said = said
        """What gh printed as its error, masked."""


class NoGh(GhError, Invalid):
    pass


class NotLoggedIn(GhError, Invalid):
    pass


class NotGitHub(GhError, Invalid):
    pass


class Unavailable(GhError):
    """The same call may succeed later. One that writes may have been carried out all the same."""


class Offline(Unavailable):
    pass


class RateLimited(Unavailable):
    pass
