"""The tables, as one migration for each format. A released migration never changes: append another.

Times are milliseconds since 1970, flags are 0 or 1, and the words in braces come from the driver.
"""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module

from datalayer.engine.drivers.base import Driver

Step = str | Mapping[str, str] | Callable[[Driver], None]
"""A statement; or a statement for each `Driver.dialect` that needs one; or a function that reads and writes rows."""

FORMAT = 3


def steps(version: int) -> Sequence[Step]:
    """What turns the format before `version` into it. Imported late, since most commands have nothing to migrate."""
    found: Sequence[Step] = import_module(f"{__name__}.format_{version}").STEPS
    return found


def apply(driver: Driver, current: int, wanted: int) -> None:
    """Migrate inside the transaction that `driver` has open."""
    for version in range(current + 1, wanted + 1):
        for step in steps(version):
            if callable(step):
                step(driver)
            elif sql := step if isinstance(step, str) else step.get(driver.dialect):
                driver.send([(sql, {})])
    driver.send(driver.set_version(wanted))
