# The project's check. During the night it takes a moment, and fails once for each task that is scripted to be flaky.
if [ "$NIGHT" ]; then
    sleep 0.1
    # A check that read the task's variable would be about one task, and so could check no batch.
    task=$(git log -1 --format="%(trailers:key=Jetpack-Task,valueonly)")
    rm "$NIGHT/flaky/$task" 2>/dev/null && { echo "bad luck"; exit 1; }
fi
found=$(grep -rhE '^(BROKEN|<<<<<<<|>>>>>>>|takes )' parts shared)
[ $? -le 1 ] || exit 2
echo "$found" | awk 'NF && (!/^takes / || seen[$0]++) { print "wrong: " $0; wrong = 1 } END { exit wrong }'
