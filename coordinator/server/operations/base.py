"""The base of all operations: request models, the call context and the `operation` decorator."""

import re
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import cache
from typing import Annotated, Any, NamedTuple, Self, TypeVar, get_type_hints

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from typing_extensions import TypedDict

from coordinator.render.durations import parse_duration
from coordinator.render.json import camel
from coordinator.server import errors, protocol
from coordinator.server.auth import Caller
from coordinator.server.batches import Work
from coordinator.server.store_pool import StorePool
from coordinator.service.operations import Service
from datalayer import Invalid, Organisation, Proof, Task
from datalayer.model import validation
from datalayer.registries.tokens import Scope

T = TypeVar("T")
Run = TypeVar("Run", bound=Callable[..., Awaitable[Any]])

# The patterns are documentation for clients. The store enforces the rules, with better error messages.
Text = Annotated[str, Field(json_schema_extra={"pattern": r"^[^\x00]*$"})]
Words = Annotated[str, Field(json_schema_extra={"minLength": 1, "pattern": r"^\s*[^\x00\s][^\x00]*$"})]
Name = Annotated[Words, Field(max_length=validation.MAX_NAME)]
Title = Annotated[Words, Field(max_length=validation.MAX_TITLE)]
Names = Annotated[list[Text] | Text, Field(description="A list, or one text with commas.")]
Span = Annotated[float | Words, Field(description="Seconds, or a duration such as 15m.", examples=["15m"])]
When = Annotated[Words, Field(description="A time in ISO 8601, or a delay such as 2h.", examples=["2h"])]


def also(*names: str, **options: Any) -> Any:
    """A field that the manual and AceProtocol name differently. The schema shows the first name."""
    return Field(validation_alias=AliasChoices(*names), **options)


def span(value: float | str) -> timedelta:
    if isinstance(value, str) and not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,9})?", value):
        return parse_duration(value)
    # Clamp to avoid an overflow. A clamped value still fails validation.
    longest = 2 * validation.MAX_SPAN.total_seconds()
    return timedelta(seconds=min(max(float(value), -longest), longest))


def listed(names: list[str] | str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name).lower()


class Given(BaseModel):
    model_config = ConfigDict(
        alias_generator=camel, populate_by_name=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    organisation_id: Name | None = Field(None, description="Default: the token's, or that of the task or project.")

    @classmethod
    def checked(cls, arguments: dict[str, Any]) -> Self:
        # Unknown fields are ignored, as AceProtocol's clients expect. But an ignored `dry-run` would be a real run.
        for name in sorted(arguments.keys() - cls.kinds().keys()):
            if meant := cls.spellings().get(_letters(name)):
                raise Invalid(f"there is no field {name!r}. Call it {meant}, and send it again")
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            raise errors.from_validation_error(error) from None

    @classmethod
    @cache
    def kinds(cls) -> dict[object, object]:
        """The type of each field, keyed by its name and by each alias."""
        kinds: dict[object, object] = {}
        for name, field in cls.model_fields.items():
            others = field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else []
            kinds |= dict.fromkeys([name, field.alias, *others], field.annotation)
        return kinds

    @classmethod
    @cache
    def spellings(cls) -> dict[str, str]:
        return {_letters(name): camel(name) for name in cls.model_fields}

    def home(self) -> tuple[str | None, str | None]:
        """The item id and the project name in the request, either of which determines its organisation."""
        return None, None


class OfTask(Given):
    id: str = Field(description="Such as bd-0001.2.")

    def home(self) -> tuple[str | None, str | None]:
        return self.id, None


class Fenced(OfTask):
    token: str | None = Field(None, description="The token that came with the claim.")
    force: bool = Field(False, description="Act over another's claim. Needs the admin scope, and is logged.")


class OneTask(TypedDict):
    task: protocol.TaskJson


def one(jetpack: Service, task: Task) -> OneTask:
    return {"task": protocol.tasks_json(jetpack, [task])[0]}


class Call(NamedTuple):
    pool: StorePool
    caller: Caller
    given: Given
    disconnected: Callable[[], Awaitable[bool]]
    """Whether the client has hung up."""

    def read(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.read(self.caller, self._in_organisation(work))

    def read_background(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.read_background(self.caller, self._in_organisation(work))

    def write(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.write(self.caller, self._in_organisation(work))

    def write_atomically(self, work: Work[T]) -> Awaitable[T]:
        """Run `work` in a single transaction."""
        return self.write(lambda jetpack: jetpack.atomically(lambda: work(jetpack)))

    def write_batched(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.write_batched(self.caller, self._in_organisation(work))

    @property
    def bearer(self) -> str | None:
        return self.caller.name if self.caller.secret else None

    def proof(self, given: Fenced) -> Proof:
        if given.force:
            self.caller.require("admin")
        return Proof(given.id, self.caller.name, given.token, given.force, self.bearer)

    def organisation(self, jetpack: Service, name: str) -> Organisation:
        """Look up an organisation that the caller may see.

        The check uses `jetpack.org` because `caller.org` may be stale: the organisation may have been renamed, and its
        old name reused.
        """
        return jetpack.data.organisations.get(self.caller._replace(org=jetpack.org).within(name).org)

    def organisations(self, jetpack: Service) -> list[Organisation]:
        """The organisations that the caller may see, or only the one that the request names."""
        every = jetpack.data.organisations
        return [every.get(jetpack.org)] if self.caller.bound or self.given.organisation_id else every.list()

    def _in_organisation(self, work: Work[T]) -> Work[T]:
        """Wrap `work` to run in the organisation that the request names, or else in that of its item or project."""
        named = self.given.organisation_id
        home = self.given.home()

        def scoped(jetpack: Service) -> T:
            org = jetpack.organisation_of(*home) if named is None else self.organisation(jetpack, named).name
            return work(jetpack if org == jetpack.org else jetpack.acting_as(org, self.caller.name))

        return scoped if named is not None or (any(home) and not self.caller.bound) else work


class Operation(NamedTuple):
    run: Callable[[Call, Any], Awaitable[Any]]
    scope: Scope
    routes: tuple[str, ...]
    """Such as "GET /api/tasks"."""
    status: int
    takes: type[Given]
    gives: Any

    @property
    def name(self) -> str:
        return self.run.__name__

    @property
    def description(self) -> str:
        return " ".join((self.run.__doc__ or "").split())

    def perform(
        self, pool: StorePool, caller: Caller, arguments: dict[str, Any], disconnected: Callable[[], Awaitable[bool]]
    ) -> Awaitable[Any]:
        caller.require(self.scope)
        given = self.takes.checked(arguments)
        return self.run(Call(pool, caller, given, disconnected), given)


OPERATIONS: dict[str, Operation] = {}


def operation(scope: Scope, *routes: str, status: int = 200) -> Callable[[Run], Run]:
    """Register an operation. Its docstring and annotations become its OpenAPI and MCP descriptions."""

    def register(run: Run) -> Run:
        types = get_type_hints(run)
        OPERATIONS[run.__name__] = Operation(run, scope, routes, status, types["given"], types["return"])
        return run

    return register
