#!/bin/sh
# A stand-in for Claude Code. It plays the next step of its task's script, and notes what it does: see notes.py.
# The notes are also its memory, and they are not on the disk that fills.
. "$NIGHT/scripts/$JETPACK_TASK_ID"
part=parts/$name

while [ $# -gt 0 ]; do
    [ "$1" = --resume ] && conversation=$2
    shift
done
begun=0 played=0 total=0
for line in $(grep -F ":$name:" "$NIGHT/notes"); do
    case $line in
        began:*:"$conversation":*) begun=$((begun + 1)) total=${line##*:} ;;
        began:*) begun=$((begun + 1)) ;;
        played:*) played=$((played + 1)) ;;
    esac
done
session=$name.$begun.$$
conversation=${conversation:-$session}
set -- $steps
if [ $played -lt $# ]; then shift $played; step=$1; else shift $(($# - 1)); step=$1 beyond=1; fi

note() { echo "$1:$name:$session${2:+:$2}" >>"$NIGHT/notes"; }

# Like Claude, it reports only at the end, and then the total of the whole conversation.
report() {
    note reporting
    echo '{"type": "result", "subtype": "success", "total_cost_usd": '$total'e-2, '"$2"'}' && note reported "$1"
}
finish() { note played "$step"; report "$1" '"result": "Done in '$session'"'; exit; }
refuse() { note played "$step"; report refused '"is_error": true, '"$1"; exit 1; }
give_up() { report failed '"is_error": true, "result": "A command failed"'; exit 1; }

work() {
    for needed in $after; do [ -f "parts/$needed" ] || note lacked "$needed"; done
    [ -f "$part" ] && { sed -i.old '/^BROKEN/d; /^takes /d' "$part" && rm "$part.old" || give_up; }
    echo "$session" >>"$part" || give_up
    case $collision in
        conflict-*)
            if grep -qs '^<<<<<<<' "shared/$collision"; then
                [ "$beyond" ] && note collided
                kept=$(grep '^part-' "shared/$collision") && echo "$kept" >"shared/$collision" || give_up
            fi
            grep -qsx "$name" "shared/$collision" || echo "$name" >>"shared/$collision" || give_up ;;
        clash-*)
            if grep -rqx "takes $collision" parts; then
                [ "$beyond" ] && note collided
            else
                echo "takes $collision" >>"$part" || give_up
            fi ;;
    esac
}
commit() { git add -A && git commit -qm "Work of $session" || give_up; }
plant() { echo "KEY=planted-secret-$session" >"parts/$name.env" || give_up; }

charge=$((1 + (${name#part-} * 7 + begun * 13) % 40))
total=$((total + charge))
trap 'note stopped; exit 143' TERM
note began "$NIGHT_RUNNER:$conversation:$charge:$total"
echo '{"type": "system", "subtype": "init", "session_id": "'$conversation'"}'
echo '{"type": "assistant", "message": {"content": [{"type": "text", "text": "Working"}]}}'
sleep 0.1
case $step in
    idle) finish nothing ;;
    needless)
        while sleep 1; do echo; done &  # On a busy machine, the command could take long enough to pass for a hang.
        jetpack done "$JETPACK_TASK_ID" -r "Nothing to change" >/dev/null || give_up
        finish nothing ;;
esac
work
sleep 0.1
case $step in
    break) echo BROKEN >>"$part" || give_up ;;
    hang) note played hang; sleep 600 ;;
    limit)
        echo '{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": '$(($(date +%s) + 1))'}}'
        refuse '"api_error": "usage_limit_reached", "result": "Limit reached"' ;;
    overflow) refuse '"terminal_reason": "prompt_too_long", "result": "Prompt is too long"' ;;
    lose-git) rm -rf .git ;;
    wreck-git)
        commit
        own=$(git rev-parse --git-dir) && git checkout -q --orphan "orphan-$session" || give_up
        echo nonsense >"$own/index"
        : >"$own/index.lock" ;;
    move-branch)
        echo BROKEN >"$part-draft" && commit && rm "$part-draft" && draft=$(git rev-parse HEAD) || give_up
        git update-ref refs/heads/jetpack/work "$draft" ;;
    secret) plant ;;
    commit-secret) plant; commit ;;
esac
finish work
