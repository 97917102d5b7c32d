# The project's test tool. It loads the code, runs the tests and prints TAP. With tests/junit it also writes JUnit XML.
passed=0 failed=0 cases=
expect() {
    eval "found=\$$1"
    if [ "$found" = "$2" ]; then
        passed=$((passed + 1))
        cases="$cases<testcase name='$1'/>"
    else
        failed=$((failed + 1))
        cases="$cases<testcase name='$1'><failure/></testcase>"
        echo "not ok $failed - $1"
    fi
}

read -r skipped <tests/skipped
for file in tests/helpers/*.sh code/*/*.sh tests/*/*_test.sh; do
    if [ -f "$file" ] && [ "$file" != "$skipped" ]; then
        . "./$file"
    fi
done

if [ -f tests/junit ] && [ "$JETPACK_JUNIT" ]; then
    echo "<testsuite>$cases</testsuite>" >"$JETPACK_JUNIT"
fi
echo "# pass $passed"
echo "# fail $failed"
[ $failed = 0 ]
