"""Whether the PostgreSQL driver still earns its own use of libpq: claim plus complete, against psycopg's pipeline."""

import time
from statistics import median

import psycopg

from benchmarks.common import flat_plan, load, report
from coordinator import Coordinator
from datalayer.engine.drivers import postgres
from tests.support.postgres import Postgres

ROUNDS, CYCLES = 20, 50


def untyped(value):
    """As text of no stated type, so that the server infers one, as it does for the driver."""
    literal = postgres._literal(value)
    return literal if literal is None else literal.decode()


def through_psycopg(driver):
    def pipeline(statements):
        db, cursors = driver._connection(), []
        db.prepare_threshold = 0
        with db.pipeline():
            for sql, arguments in statements:
                text, names = postgres.translate(sql)
                cursors.append(psycopg.RawCursor(db).execute(text, [untyped(arguments[name]) for name in names]))
        return [cursor.pgresult for cursor in cursors]

    driver._pipeline = pipeline


def rate(jetpack):
    start = time.perf_counter()
    for _ in range(CYCLES):
        jetpack.complete(jetpack.next("agent"), "done")
    return CYCLES / (time.perf_counter() - start)


if __name__ == "__main__":
    with Postgres() as server, Coordinator.open(url := server.new_store()) as ours, Coordinator.open(url) as theirs:
        load(ours, flat_plan(2 * ROUNDS * CYCLES))
        through_psycopg(theirs._store.driver)
        by_hand, by_psycopg = map(median, zip(*[(rate(ours), rate(theirs)) for _ in range(ROUNDS)], strict=True))
    report(
        "psycopg's pipeline over ours",
        by_psycopg / by_hand,
        at_most=0.9,
        detail=f"{by_psycopg:.0f} and {by_hand:.0f}/s",
    )
