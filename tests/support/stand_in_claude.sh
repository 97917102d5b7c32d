# The opening of a stand-in for Claude Code. $T is the task's number, $N counts its sessions' starts, and $S is the session.
T=${JETPACK_TASK_ID##*[0.]}
echo "$T" >>"$OUT/starts"
N=$(grep -c "^$T\$" "$OUT/starts")
S=$(printf '%s\n' "$@" | sed -n '/^--resume$/{n;p;}')
echo "${S:-fresh}" >>"$OUT/resumed$T"
printf '%s\n' "$@" >"$OUT/arguments"
cat >"$OUT/prompt$T.$N"
RESUMED=$S S=${S:-session-$T-$N}

begin() { echo '{"type": "system", "subtype": "init", "session_id": "'"$S"'"}'; }
act() {
    begin
    echo '{"type": "assistant", "message": {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": "'"$1"'"}}]}}'
}
# Its argument is more fields of the result.
finish() { begin; printf '%s\n' '{"type": "result", "subtype": "success", "result": "my words", '"${1:-\"x\": 0}"'}'; exit 0; }
error() { begin; echo '{"type": "result", "subtype": "success", "is_error": true, '"$1"'}'; exit 1; }
spent() { echo '"total_cost_usd": '"$1"', "usage": {"input_tokens": 100, "output_tokens": 10}'; }
limit() {
    echo '{"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": '$(($(date +%s) + $1))'}}'
    error '"api_error": "usage_limit_reached", "result": "Limit reached"'
}
