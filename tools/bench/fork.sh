#!/usr/bin/env bash
# The forked snapshot: its pause beside CoreCLR's and beside a walk in place, and the memory that it takes.
# Settings: FORK_OBJECTS (9,000,000) and MONO_OBJECTS (5,000,000).
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

objects=${FORK_OBJECTS:-9000000}

# The anonymous memory of the target and its child together, with each shared page counted once.
anonymous_kb() {
    local pid total=0 kb children
    children=$(cat "/proc/$target"/task/*/children)
    for pid in "$target" $children; do
        kb=$(awk '$1 ~ /^Pss_(Anon|Shmem):/ { sum += $2 } END { print sum + 0 }' "/proc/$pid/smaps_rollup" 2>/dev/null) || kb=0
        total=$((total + kb))
    done
    echo "$total"
}

# The pause to beat is that of CoreCLR's own walk, which `collect` would avoid by reading memory.
printf '#!/bin/sh\nexec "%s" "$@" --method events\n' "$gcdump" >"$work/by-events"
chmod +x "$work/by-events"

# time_pauses SERIES: the pauses are those that a thread of the target saw.
time_pauses() {
    for ((run = 0; run < runs; run++)); do
        collect_noting_cost "$1" "$work/by-events"
    done
}

# In dumps of its own, since reading smaps holds up the target. The kernel counts the child's shared pages by
# halves, so a reading that spans the fork is too high, and the median of the readings during the walk serves.
note_memory() {
    local before collector
    before=$(anonymous_kb)
    "$gcdump" collect -p "$target" --trace-only -o "$work/memory.nettrace" >/dev/null 2>&1 &
    collector=$!
    while kill -0 "$collector" 2>/dev/null; do
        [[ -z $(cat "/proc/$target"/task/*/children) ]] || echo $(($(anonymous_kb) - before)) >>"$work/$1.series"
        sleep 0.1
    done
    wait "$collector"
}

milliseconds() {
    calculate '%.0f ms' "$(median "$1") * 1000"
}

printf '\nForked snapshot, %s objects\n' "$objects"
SHOP_HEAP_NUDGE=1 start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll "$objects"
time_pauses coreclr
stop_target
start_target "$build/samples/shop-heap" "$objects"
time_pauses in-place
stop_target
GCDUMP_SNAPSHOT=fork start_target "$build/samples/shop-heap" "$objects"
time_pauses forked
note_memory gain
stop_target

echo "pause      CoreCLR $(milliseconds coreclr-pause), built-in heap $(milliseconds in-place-pause), forked $(milliseconds forked-pause)"
calculate '           forked is 1/%.0f of CoreCLR (target: 1/50 or less)\n' "$(median coreclr-pause) / $(median forked-pause)"
calculate 'collect    %.2f s in place, %.2f s forked\n' "$(median in-place), $(median forked)"
calculate 'memory     the idle process and its child gain %.0f MB (target: under 32)\n' "$(median gain) / 1024"

command -v mcs >/dev/null || exit 0
mcs -optimize+ tests/mono/programs/Pause.cs -out:"$work/Pause.exe"
for snapshot in in-place fork; do
    GCDUMP_SNAPSHOT=$snapshot MONO_GC_PARAMS=no-concurrent-sweep LD_LIBRARY_PATH=$build \
        start_target mono --profile=gcdump "$work/Pause.exe" "${MONO_OBJECTS:-5000000}"
    time_pauses "mono-$snapshot"
    stop_target
done
echo "Mono       pause $(milliseconds mono-in-place-pause) in place, $(milliseconds mono-fork-pause) forked"
