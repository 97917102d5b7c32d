"""What an operation is, what it is given, and how it reaches the store."""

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
from datalayer import Organisation, Proof, Task
from datalayer.model import validation
from datalayer.registries.tokens import Scope

T = TypeVar("T")
Run = TypeVar("Run", bound=Callable[..., Awaitable[Any]])

# The patterns only tell clients. The store has the rules, and better words for a refusal.
Text = Annotated[str, Field(json_schema_extra={"pattern": r"^[^\x00]*$"})]
Words = Annotated[str, Field(json_schema_extra={"minLength": 1, "pattern": r"^\s*[^\x00\s][^\x00]*$"})]
Name = Annotated[Words, Field(max_length=validation.MAX_NAME)]
Title = Annotated[Words, Field(max_length=validation.MAX_TITLE)]
Names = Annotated[list[Text] | Text, Field(description="A list, or one text with commas.")]
Span = Annotated[float | Words, Field(description="Seconds, or a duration such as 15m.", examples=["15m"])]
When = Annotated[Words, Field(description="A time in ISO 8601, or a delay such as 2h.", examples=["2h"])]


def also(*names: str, **options: Any) -> Any:
    """A field that answers to several names. The first is the documented one."""
    return Field(validation_alias=AliasChoices(*names), **options)


def span(value: float | str) -> timedelta:
    if isinstance(value, str) and not re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,9})?", value):
        return parse_duration(value)
    longest = 2 * validation.MAX_SPAN.total_seconds()  # Still refused by whoever takes it, and no overflow.
    return timedelta(seconds=min(max(float(value), -longest), longest))


def listed(names: list[str] | str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names


class Given(BaseModel):
    model_config = ConfigDict(
        alias_generator=camel, populate_by_name=True, strict=True, allow_inf_nan=False, defer_build=True
    )

    organisation_id: Name | None = Field(None, description="Default: the token's, or that of the task or project.")

    @classmethod
    def checked(cls, arguments: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            raise errors.misshapen(error) from None

    @classmethod
    @cache
    def kinds(cls) -> dict[object, object]:
        """The type of each field, under all its names."""
        kinds: dict[object, object] = {}
        for name, field in cls.model_fields.items():
            others = field.validation_alias.choices if isinstance(field.validation_alias, AliasChoices) else []
            kinds |= dict.fromkeys([name, field.alias, *others], field.annotation)
        return kinds

    def home(self) -> tuple[str | None, str | None]:
        """An item and a project, from either of which the organisation can be told."""
        return None, None


class OfTask(Given):
    id: str = also("id", "taskId", "task_id", description="Such as bd-0001.2.")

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
    gone: Callable[[], Awaitable[bool]]
    """Whether the client has hung up."""

    def read(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.read(self.caller, self._at_home(work))

    def read_aside(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.read_aside(self.caller, self._at_home(work))

    def write(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.write(self.caller, self._at_home(work))

    def write_atomically(self, work: Work[T]) -> Awaitable[T]:
        """All of its steps, or none."""
        return self.write(lambda jetpack: jetpack.atomically(lambda: work(jetpack)))

    def write_briefly(self, work: Work[T]) -> Awaitable[T]:
        return self.pool.write_briefly(self.caller, self._at_home(work))

    @property
    def bearer(self) -> str | None:
        return self.caller.name if self.caller.secret else None

    def proof(self, given: Fenced) -> Proof:
        if given.force:
            self.caller.require("admin")
        return Proof(given.id, self.caller.name, given.token, given.force, self.bearer)

    def organisation(self, jetpack: Service, name: str) -> Organisation:
        """The token is bound as the store says now: its organisation may have a new name, and another the old one."""
        return jetpack.data.organisations.get(self.caller._replace(org=jetpack.org).within(name).org)

    def organisations(self, jetpack: Service) -> list[Organisation]:
        """Those that the caller may see, and has asked for."""
        every = jetpack.data.organisations
        return [every.get(jetpack.org)] if self.caller.bound or self.given.organisation_id else every.list()

    def _at_home(self, work: Work[T]) -> Work[T]:
        named, home = self.given.organisation_id, self.given.home()

        def there(jetpack: Service) -> T:
            org = jetpack.organisation_of(*home) if named is None else self.organisation(jetpack, named).name
            return work(jetpack if org == jetpack.org else jetpack.acting_as(org, self.caller.name))

        return there if named is not None or (any(home) and not self.caller.bound) else work


class Operation(NamedTuple):
    run: Callable[[Call, Any], Awaitable[Any]]
    scope: Scope
    routes: tuple[str, ...]
    """Each a method and a path."""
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
        self, pool: StorePool, caller: Caller, arguments: dict[str, Any], gone: Callable[[], Awaitable[bool]]
    ) -> Awaitable[Any]:
        caller.require(self.scope)
        given = self.takes.checked(arguments)
        return self.run(Call(pool, caller, given, gone), given)


OPERATIONS: dict[str, Operation] = {}


def operation(scope: Scope, *routes: str, status: int = 200) -> Callable[[Run], Run]:
    """Its docstring and annotations become its description, in OpenAPI and as a tool."""

    def register(run: Run) -> Run:
        types = get_type_hints(run)
        OPERATIONS[run.__name__] = Operation(run, scope, routes, status, types["given"], types["return"])
        return run

    return register
