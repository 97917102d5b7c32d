"""Authentication and authorisation: the caller, its scope and its organisation."""

from typing import NamedTuple

from datalayer import JetpackError
from datalayer.model import validation
from datalayer.registries.organisations import no_organisation
from datalayer.registries.tokens import SCOPES, Scope


class Unauthorised(JetpackError):
    code = "unauthorized"

    def __init__(self) -> None:
        super().__init__("the token is missing, unknown or revoked. Make one with: jetpack token create NAME")


class Forbidden(JetpackError):
    code = "forbidden"


class Caller(NamedTuple):
    name: str
    scope: Scope
    org: str
    """The organisation that the caller acts in."""
    bound: bool = False
    """Whether the caller is restricted to `org`."""
    secret: str | None = None
    """The caller's token, if it is a stored one. Every operation looks it up again, so revocation is immediate."""
    job_task: str | None = None
    """The caller's task, if it is the job of a run."""

    def require(self, scope: Scope) -> None:
        if SCOPES.index(self.scope) < SCOPES.index(scope):
            remedy = "Use another token" if self.secret else "A person can start the server with: jetpack mcp --admin"
            raise Forbidden(f"this needs the {scope} scope, and the token has {self.scope}. {remedy}")

    def within(self, org: str | None) -> "Caller":
        """The same caller acting in `org`. A bound caller gets "not found" for any organisation but its own."""
        if org is None:
            return self
        org = validation.line(org, "organisation")
        if org == self.org:
            return self
        if self.bound:
            raise no_organisation(org)
        return self._replace(org=org)
