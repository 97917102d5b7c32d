"""Metrics in Prometheus's text format."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Traffic:
    """Request counts and durations since this process started."""

    def __init__(self) -> None:
        self._requests: Counter[tuple[str, int]] = Counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)

    def count(self, operation: str, status: int, seconds: float) -> None:
        self._requests[operation, status] += 1
        self._seconds[operation] += seconds

    def lines(self) -> Iterator[str]:
        requests = ((f'operation="{name}",code="{code}"', count) for (name, code), count in self._requests.items())
        yield from _family("jetpack_requests_total", "counter", "REST requests.", requests)
        seconds = ((f'operation="{name}"', total) for name, total in self._seconds.items())
        yield from _family("jetpack_request_seconds_total", "counter", "Time in them, waits included.", seconds)


def task_lines(counts: dict[str, int]) -> Iterator[str]:
    by_status = ((f'status="{status}"', count) for status, count in counts.items())
    return _family("jetpack_tasks", "gauge", "Leaf tasks of the organisation.", by_status)


def _family(name: str, kind: str, summary: str, samples: Iterable[tuple[str, float]]) -> Iterator[str]:
    yield f"# HELP {name} {summary}\n# TYPE {name} {kind}\n"
    for labels, value in samples:
        yield f"{name}{{{labels}}} {value}\n"
