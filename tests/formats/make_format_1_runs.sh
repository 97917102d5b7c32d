#!/bin/sh
# Leaves a task in each state that runs of format 1 can, in the empty folder $1. `jetpack` must be release 0.1.0.
# `python -m tests.formats.packing $1` then makes format-1-runs.tar.gz of it.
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

# With $DIE set, the run that calls this is killed once it has moved the branch.
cat >"$HOME/bin/git" <<END
#!/bin/sh
case "\${DIE:-} \$*" in yes*"update-ref -m"*) $(command -v git) "\$@"; kill -9 \$PPID; exit;; esac
exec $(command -v git) "\$@"
END
chmod +x "$HOME/bin/git"
PATH="$HOME/bin:$PATH"

add() { jetpack add "$1" --lane "$1" --json | sed -n 's/.*"id": "\(bd-[0-9.]*\)".*/\1/p' | head -1 >"$OUT/id.$1"; }
start() { lane=$1; shift; exec jetpack run --worktrees --branch night --lane "$lane" --attempts 1 "$@"; }
run() { (start "$1" -- sh -c "${2:-true}; . '$HOME/job.sh'") || true; }
commit() { echo "echo turn 1 >$1.txt; git add .; git commit -q -m Mine"; }

for name in landed asked; do add $name && run $name; done
add failed && run failed "$(commit failed-commit)"
add split && run split "case \$JETPACK_TASK_ID in *.*) exit 1;; esac; $(commit split-commit); echo turn 1 >split.txt
    printf -- '- left\\n- right\\n' | jetpack split \$JETPACK_TASK_ID -f -; exit"
add in-place
jetpack run --lane in-place --attempts 1 -- false || true

add killed-in-job && add killed-landing
start killed-in-job -- sh "$HOME/job.sh" &
timeout 60 sh -c "until [ -e '$OUT/working' ]; do sleep 0.1; done"
(export DIE=yes && run killed-landing)
kill -9 $!
