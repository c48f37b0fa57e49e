#!/usr/bin/env bash
# collect beside its target, in a memory cgroup that is 85% full, on a disk that writes 125 MB/s. It needs the
# right to make a cgroup of version 1, and a TMPDIR on a disk. POD_HEAPS are NAME:COUNT.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

group=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/gcdump-bench-$$
if ! mkdir "$group" 2>/dev/null; then
    echo 'The pod is skipped: a memory cgroup of version 1 cannot be made here.'
    exit 0
fi
trap 'stop_target; rmdir "$group"; rm -rf "$work"' EXIT
# shellcheck disable=SC2016 # The inner shell expands these.
in_group=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$group")

printf '\nIn a pod that is 85%% full (target: a pause of 1.5 s for ShopHeap)\n'
for heap in ${POD_HEAPS:-ShopHeap:20000000 AppHeap:20000000}; do
    forget_series
    echo -1 >"$group/memory.limit_in_bytes"
    start_target "${in_group[@]}" dotnet "build/dotnet/${heap%:*}/${heap%:*}.dll" "${heap#*:}"
    used=$(<"$group/memory.usage_in_bytes")
    echo $((used * 100 / 85)) >"$group/memory.limit_in_bytes"
    for ((run = 0; run < runs; run++)); do
        rm -f "$work/pod.gcdump"
        note_pause idle
        measure pod "${in_group[@]}" env LD_PRELOAD="$build/bench/slow-disk.so" "$gcdump" collect -p "$target" -o "$work/pod.gcdump"
        note_pause pause
    done
    [[ $(fact "$work/pod.gcdump" complete) == true && $(fact "$work/pod.gcdump" method) == memory ]] ||
        die "the dump is not a complete one from memory"
    calculate '%-18s %.0f MB of room: pause %.2f s, %.1f s to the file, in %.0f MB\n' \
        "\"$heap\", $used * 15 / 85 / 2^20, $(median pause), $(median pod), $(median pod 3) / 1024"
    stop_target
done
