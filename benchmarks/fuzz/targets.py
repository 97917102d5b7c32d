"""Every target by its name: a check of one input, an edit that makes new inputs, and a function that gives seeds."""

from benchmarks.fuzz import (
    derived,
    github,
    imports,
    markers,
    plans,
    project_file,
    projects,
    published,
    records,
    results,
    secrets,
    streams,
)

GROUPS = plans, markers, derived, imports, streams, project_file, results, github, secrets, published, projects, records
TARGETS = {name: target for group in GROUPS for name, target in group.TARGETS.items()}
