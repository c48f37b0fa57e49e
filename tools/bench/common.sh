# shellcheck shell=bash
# What the benchmarks share. Settings: RUNS (3), SIZES (the object counts of shop.sh), SHAPES and
# SHAPE_SIZES (of shapes.sh), and TMPDIR, which needs room for about 4 GB.
set -euo pipefail
export LC_ALL=C DOTNET_NOLOGO=1 DOTNET_CLI_TELEMETRY_OPTOUT=1
# shellcheck source=tools/bench/median.sh
. "$(dirname "${BASH_SOURCE[0]}")/median.sh"

build=$(realpath "${BUILD:-build}")
gcdump=$build/gcdump
stock=${GCDUMP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gcdump-test-tools}/bin/dotnet-gcdump
runs=${RUNS:-3}
target=''

die() {
    echo "bench: $*" >&2
    exit 1
}

[[ -x $stock ]] || die "dotnet-gcdump is missing; run 'make setup bench'"

# The targets' sockets go here too, so that nothing else is listed or dumped.
work=$(mktemp -d)
export TMPDIR=$work
trap 'stop_target; rm -rf "$work"' EXIT

# start_target PROGRAM [ARGUMENT...] waits for its "ready" line and sets $target to its pid.
start_target() {
    rm -f "$work/in" "$work/out"
    mkfifo "$work/in" "$work/out"
    "$@" <"$work/in" >"$work/out" &
    target=$!
    exec 3>"$work/in" 4<"$work/out"
    local line=''
    until [[ $line == ready* ]]; do
        read -r line <&4 || die "$1 did not start"
    done
}

stop_target() {
    [[ $target ]] || return 0
    exec 3>&- 4<&-
    kill "$target" 2>/dev/null || true
    wait "$target" 2>/dev/null || true
    target=''
}

# note_pause SERIES records, in seconds, the longest pause that the target saw since it was last asked.
note_pause() {
    local line
    echo >&3
    read -r line <&4
    awk -F= '{ print $2 / 1000 }' <<<"$line" >>"$work/$1.series"
}

target_kb() {
    awk -v key="$1:" '$1 == key { print $2 }' "/proc/$target/status"
}

# measure SERIES PROGRAM [ARGUMENT...] adds one run to a series, and keeps its output in $work/SERIES.out.
measure() {
    local series=$1
    shift
    "$build/bench/measure" "$work/$series.series" "$@" >"$work/$series.out" 2>"$work/$series.err" </dev/null ||
        die "$* failed: $(tail -n 5 "$work/$series.err" "$work/$series.out")"
}

# collect_noting_cost SERIES TOOL [OPTION...] also records the target's pause and the growth of its peak memory.
collect_noting_cost() {
    rm -f "$work/$1.gcdump"
    note_pause idle
    echo 5 >"/proc/$target/clear_refs"
    local before
    before=$(target_kb VmRSS)
    measure "$1" "$2" collect -p "$target" -o "$work/$1.gcdump" "${@:3}"
    note_pause "$1-pause"
    echo $(($(target_kb VmHWM) - before)) >>"$work/$1-growth.series"
}

cost_of() {
    calculate 'pause %.3f s, grew %.0f MB' "$(median "$1-pause"), $(median "$1-growth") / 1024"
}

# race_stock_collect SECONDS RUNNER: dotnet-gcdump often sits out its whole timeout on an idle process,
# waiting for a GCEnd that TraceEvent holds back. Such runs would flatter us, so they are dropped. RUNNER
# makes one run of the series "stock-collect", given its timeout.
race_stock_collect() {
    local timeout=$1 runner=$2 kept=0 stalled=0
    while ((kept < runs && (stalled < runs * 2 || kept == 0))); do
        "$runner" "$timeout"
        if awk -v timeout="$timeout" 'END { exit $1 < timeout }' "$work/stock-collect.series"; then
            sed -i '$d' "$work"/stock-collect*.series
            ((++stalled < runs * 5)) || die "dotnet-gcdump always sat out its timeout of $timeout s"
        else
            kept=$((kept + 1))
        fi
    done
    compare collect stock-collect collect
    ((stalled == 0)) || echo "           ($stalled more runs of the stock tool sat out its timeout, and are not counted)"
}

forget_series() {
    rm -f "$work"/*.series
}

# median SERIES [COLUMN]: 1 is wall seconds, 2 CPU seconds, 3 peak kilobytes.
median() {
    cut -d ' ' -f "${2:-1}" "$work/$1.series" | median_of_input
}

# calculate FORMAT EXPRESSION
calculate() {
    awk "BEGIN { printf \"$1\", $2 }"
}

heading() {
    printf '\n%s\n%-10s %24s %24s %24s\n' "$1" '' 'wall s: stock ours ratio' 'CPU s' 'peak MB'
}

# compare LABEL STOCK_SERIES OUR_SERIES
compare() {
    local column theirs ours
    printf '%-10s' "$1"
    for column in 1 2 3; do
        theirs=$(median "$2" "$column") ours=$(median "$3" "$column")
        if ((column == 3)); then
            calculate ' %8.0f %7.0f' "$theirs / 1024, $ours / 1024"
        else
            calculate ' %8.3f %7.3f' "$theirs, $ours"
        fi
        calculate ' %6.1fx' "$theirs / $ours"
    done
    echo
}

# fact DUMP KEY
fact() {
    "$gcdump" info "$1" --format csv 2>/dev/null | sed -n "s/^$2,//p"
}

# Both files must hold the same objects, bytes and references, unless the stock tool stopped at its cap.
check_same_dump() {
    local theirs=$1 ours=$2 key
    [[ $(fact "$ours" complete) == true ]] || die "our dump is not complete"
    if (($(fact "$ours" objects) > 10000000)); then
        echo "           (the stock file holds $(fact "$theirs" objects) of $(fact "$ours" objects) objects)"
        return
    fi
    # Our "references" would add the edges from weak-table keys, which the stock file lacks.
    for key in objects bytes references; do
        [[ $(fact "$theirs" "$key") == "$(fact "$ours" "${key/references/edges_received}")" ]] ||
            die "the tools disagree on $key"
    done
}

# race_convert TRACE leaves $work/stock.gcdump and $work/ours.gcdump.
race_convert() {
    local run
    for ((run = 0; run < runs; run++)); do
        rm -f "$work/stock.gcdump" "$work/ours.gcdump"
        measure stock-convert "$stock" convert "$1" -o "$work/stock.gcdump"
        measure convert "$gcdump" convert "$1" -o "$work/ours.gcdump"
    done
    compare convert stock-convert convert
    check_same_dump "$work/stock.gcdump" "$work/ours.gcdump"
}

# race_report DUMP. The stock tool's total of bytes is the one figure that both must give.
race_report() {
    local run theirs
    for ((run = 0; run < runs; run++)); do
        measure stock-report "$stock" report "$1"
        measure report "$gcdump" report "$1"
    done
    compare report stock-report report
    theirs=$(awk '/GC Heap bytes/ { gsub(/,/, "", $1); print $1 }' "$work/stock-report.out")
    [[ $theirs == "$(fact "$1" bytes)" ]] || die "the reports disagree on the bytes: $theirs and $(fact "$1" bytes)"
}
