# The job of every task in make_format_2_runs.sh, both there and in the runs that go on from it.
name=$(jetpack show "$JETPACK_TASK_ID" --json | sed -n 's/.*"title": "\([a-z-]*\)".*/\1/p' | head -1)
echo "$name" >>"$OUT/jobs"
turn=$(grep -cx -- "$name" "$OUT/jobs")
[ "$name" = nothing ] || echo "turn $turn" >>"$name.txt"
case "$name $turn" in
"flagged 1") echo PASSWORD=dummy >.env ;;
"failed 1" | "reverted 2" | "part 1") exit 1 ;;
"asked 1") jetpack ask "$JETPACK_TASK_ID" -r "Which colour?" ;;
"split 1") echo "- part" | jetpack split "$JETPACK_TASK_ID" -f - ;;
"rival 1") echo rival >shared.txt ;;
"conflict 1")
    echo conflict >shared.txt
    touch "$OUT/conflict"
    timeout 60 sh -c "until [ -e '$OUT/rival' ]; do sleep 0.1; done"
    ;;
"conflict 2") exit 1 ;;
"conflict 3") echo both >shared.txt ;;
"killed-in-job 1") touch "$OUT/working" && sleep 60 ;;
esac
echo "the result of $name"
