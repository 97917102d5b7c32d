"""Who is calling, and what they may do."""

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
    """The organisation that it is acting in."""
    bound: bool = False
    """Whether that is the only one that it may see."""
    secret: str | None = None
    """Its stored token, if it has one. That is looked up again for all that it does, so revoking works at once."""

    def require(self, scope: Scope) -> None:
        if SCOPES.index(self.scope) < SCOPES.index(scope):
            raise Forbidden(f"this needs the {scope} scope, and the token has {self.scope}. Use another token")

    def within(self, org: str | None) -> "Caller":
        """To a bound caller, another organisation does not exist."""
        if org is None or (org := validation.line(org, "organisation")) == self.org:
            return self
        if self.bound:
            raise no_organisation(org)
        return self._replace(org=org)
