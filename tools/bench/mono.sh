#!/usr/bin/env bash
# What the Mono module costs: a dump's pause against the heapshot of Mono's log profiler, and the time that
# the idle module adds to the C# compiler.
set -euo pipefail
# shellcheck source=tools/bench/median.sh
. "$(dirname "$0")/median.sh"

build=$(realpath "${BUILD:-build}")
objects=${MONO_OBJECTS:-5000000}
pause_rounds=5
compiler_rounds=11
compiler=/usr/lib/mono/4.5/mcs.exe

TMPDIR=$(mktemp -d)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR LD_LIBRARY_PATH=$build

# median_pause PROFILE ACTION: the action is "collect", by the program itself, or "dump".
median_pause() {
    coproc TARGET { exec mono "--profile=$1" "$TMPDIR/Pause.exe" "$objects"; }
    local pid=$TARGET_PID input=${TARGET[1]} output=${TARGET[0]} reply pauses=()
    read -r reply <&"$output"
    for ((round = 0; round < pause_rounds; round++)); do
        echo >&"$input"
        read -r reply <&"$output"
        if [ "$2" = dump ]; then
            "$build/gcdump" collect -p "$pid" -o "$TMPDIR/pause.gcdump" > /dev/null 2>&1
        fi
        echo "$2" >&"$input"
        read -r reply <&"$output"
        pauses+=("${reply#pause_ms=}")
    done
    exec {input}>&-
    wait "$pid"
    printf '%s\n' "${pauses[@]}" | median_of_input
}

# Ten lines for each class.
write_source() {
    echo 'using System; using System.Collections.Generic; using System.Linq;'
    for ((i = 0; i < $1; i++)); do
        cat << EOF
public class Ledger$i {
    readonly Dictionary<string, List<int>> entries = new Dictionary<string, List<int>>();
    public int Total { get; private set; }
    public void Add(string key, int amount) {
        if (!entries.ContainsKey(key)) entries[key] = new List<int>();
        entries[key].Add(amount); Total += amount;
    }
    public IEnumerable<string> Over(int limit) { return entries.Where(e => e.Value.Sum() > limit).Select(e => e.Key); }
    public override string ToString() { return string.Format("{0} of {1}", Total, $i); }
}
EOF
    done
}

compile_ms() {
    local TIMEFORMAT='%3U %3S'
    { time mono "$@" "$compiler" -target:library "$TMPDIR/Ledgers.cs"; } 2>&1 | awk '{ print ($1 + $2) * 1000 }'
}

# The runs alternate, and the fastest of each kind counts: other load can only add time.
compare_compiles() {
    write_source "$1" > "$TMPDIR/Ledgers.cs"
    for ((round = 0; round < compiler_rounds; round++)); do
        echo "$(compile_ms) $(compile_ms --profile=gcdump)"
    done | awk -v lines=$(($1 * 10)) '
        NR == 1 || $1 < plain { plain = $1 }
        NR == 1 || $2 < loaded { loaded = $2 }
        END { printf "mcs on %d lines: %d ms of CPU, %d ms with the module (%+.1f%%)\n", lines, plain, loaded,
                     (loaded / plain - 1) * 100 }'
}

printf '\nMono\n'
mcs -optimize+ tests/mono/programs/Pause.cs -out:"$TMPDIR/Pause.exe"
collection=$(median_pause gcdump collect)
dump=$(median_pause gcdump dump)
heapshot=$(median_pause "log:heapshot,output=$TMPDIR/heapshot.mlpd" collect)
[[ -s $TMPDIR/heapshot.mlpd ]] || { echo "bench: Mono's log profiler is missing; run 'make setup bench'" >&2; exit 1; }
echo "pause on $objects objects: collection $collection ms, dump $dump ms, log profiler's heapshot $heapshot ms"
compare_compiles 10
compare_compiles 1000
