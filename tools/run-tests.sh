#!/usr/bin/env bash
# Runs cmocka programs side by side, shows the output of those that fail, and adds up the results.
# Usage: run-tests.sh BUILD_FOLDER PROGRAM...
set -euo pipefail

GCDUMP_TEST_BUILD=$(realpath "$1")
export GCDUMP_TEST_BUILD
shift

# shellcheck disable=SC2317 # Called through xargs.
run_one() {
    local program=$1 started=$SECONDS
    if timeout --kill-after=10 "${TEST_TIMEOUT:-600}" "$program" </dev/null >"$program.log" 2>&1; then
        printf 'ok    %s (%s s)\n' "$program" $((SECONDS - started))
        grep '^skipped: ' "$program.log" | sort -u | sed 's/^/      /'
        return 0
    fi
    # A crash or a sanitizer's report leaves no line from cmocka, and must still count.
    grep -q '^\[  FAILED  \] [0-9]* test' "$program.log" || echo '[  FAILED  ] 1 test(s)' >>"$program.log"
    printf 'FAIL  %s\n%s\n' "$program" "$(cat "$program.log")"
    return 1
}
export -f run_one

status=0
# shellcheck disable=SC2016 # The inner shell expands $1.
printf '%s\0' "$@" | xargs -0 -n 1 -P "${TEST_JOBS:-$(nproc)}" bash -c 'run_one "$1"' - || status=1

awk '/^\[  (PASSED|FAILED|SKIPPED) +\] [0-9]+ test/ { total[$2] += $4 }
     END { printf "%d passed, %d failed, %d skipped\n", total["PASSED"], total["FAILED"], total["SKIPPED"] }' \
    "${@/%/.log}"
exit "$status"
