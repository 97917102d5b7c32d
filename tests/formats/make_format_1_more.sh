#!/bin/sh
# Makes format-1-more.db. `jetpack` must be release 0.1.0.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
export JETPACK_AGENT=person
jetpack add Held --lane night --skills go
jetpack add "Next in its lane" --lane night
jetpack next --agent ada --lane night --skills go,sql --lease 2h
jetpack add Split
jetpack claim 3
jetpack release 3
jetpack claim 3
echo "- Part" | jetpack split 3 -f -
echo '{"id": "x-1", "title": "From beads", "status": "open"}' | jetpack import -
jetpack laneq push -b "A directive"
jetpack laneq done 5
jetpack laneq requeue 5
jetpack queue add "A message"
# That release let this reload store a cycle.
printf '## Backend\n- api\n## Frontend\n- page\n' >plan.md
jetpack load plan.md
jetpack edit 7.2 --after 7.1
printf '## Backend\n- api\n- assets [after: bundle]\n## Frontend\n- page\n- bundle\n' >plan.md
jetpack load plan.md || true
jetpack add Idea --inbox
jetpack add Detail --parent 8
cp .jetpack/jetpack.db "$here/format-1-more.db"
