"""What must hold of a store, whatever it was filled from."""

import json

from coordinator.render.json import to_json
from planloader import parse_plan


def use(jetpack):
    tasks = jetpack.list()
    json.dumps([*tasks, *jetpack.data.events.list(), *jetpack.data.export()], default=to_json)
    jetpack.progress(), jetpack.data.agents.list(), jetpack.sync(dry_run=True)
    if leaves := [task for task in tasks if task.claimable and task.status != "dropped"]:
        assert len(parse_plan(jetpack.markdown()).leaves) == len(leaves), "the markdown export lost tasks"
    for _ in range(5):
        if claim := jetpack.next("bob"):
            jetpack.complete(claim, claim.brief[:100])
    jetpack.outlook("bob")
    assert jetpack.data.doctor() == [], "the store is not sound"
