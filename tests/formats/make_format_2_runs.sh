#!/bin/sh
# Leaves a task in each state that runs of format 2 can, in the empty folder $1. `jetpack` must be of that format.
# `python -m tests.formats.packing $1` then makes format-2-runs.tar.gz of it.
# Each task has a lane of its own name while it is being made, so that no other run takes it.
set -eu
export HOME="$1" OUT="$1/out" JETPACK_AGENT=person
cp "$(dirname "$0")/job.sh" "$HOME"
mkdir "$HOME/repo" "$HOME/bin" "$OUT"
cd "$HOME/repo"
git config --global user.name Ada
git config --global user.email ada@example.com
git init -q -b main
echo begun >shared.txt
git add . && git commit -q -m Begin

cat >"$HOME/bin/claude" <<'END'
#!/bin/sh
cat >/dev/null
echo '{"type": "result", "subtype": "success", "result": "I would rather not"}'
END
# With $DIE set, the run that calls this is killed once it has moved the branch.
cat >"$HOME/bin/git" <<END
#!/bin/sh
case "\${DIE:-} \$*" in yes*update-ref*jetpack/work*) $(command -v git) "\$@"; kill -9 \$PPID; exit;; esac
exec $(command -v git) "\$@"
END
chmod +x "$HOME"/bin/*
PATH="$HOME/bin:$PATH"

add() { jetpack add "$@" --lane "$1" --json | sed -n 's/.*"id": "\(bd-[0-9.]*\)".*/\1/p' | head -1 >"$OUT/id.$1"; }
id() { cat "$OUT/id.$1"; }
start() { lane=$1; shift; exec jetpack run --worktrees --no-base-check --lane "$lane" --attempts 1 "$@"; }
run() { (start "$@" -- sh "$HOME/job.sh") || true; }
wait_for() { timeout 60 sh -c "until [ -e '$OUT/$1' ]; do sleep 0.1; done"; }

for name in landed nothing flagged redone reverted rejected to-revert failed asked; do add $name && run $name; done
add built-on --after "$(id rejected)" && run built-on
for name in review approved turned-down; do add $name && run $name --review human; done
add split && run split --keep-work --plan "$(id split)"
add idle && (start idle --preset claude) || true
jetpack reject "$(id redone)" -r Again && run redone
jetpack reject "$(id reverted)" -r Again --revert && run reverted

# A person takes over a task whose run was stopped during the check.
add by-hand
start by-hand --verify 'touch "$OUT/stop"; sleep 60' -- sh "$HOME/job.sh" &
wait_for stop && kill $!
wait $! || true
jetpack claim "$(id by-hand)" --agent ada

# A second change is turned down, and nobody has objected to the first.
add extended && run extended
jetpack retry "$(id extended)" && run extended --review human
jetpack reject "$(id extended)" -r Again

add conflict && add rival
start conflict -- sh "$HOME/job.sh" &
wait_for conflict && run rival && touch "$OUT/rival"
wait $! || true

add killed-in-job && add killed-in-check && add killed-landing
start killed-in-job -- sh "$HOME/job.sh" &
runs=$!
start killed-in-check --verify 'touch "$OUT/checking"; sleep 60' -- sh "$HOME/job.sh" &
runs="$runs $!"
wait_for working && wait_for checking
(export DIE=yes && run killed-landing)
kill -9 $runs

jetpack approve "$(id approved)"
jetpack reject "$(id turned-down)" -r Again
jetpack reject "$(id rejected)" -r Again
jetpack reject "$(id to-revert)" -r Again --revert
