#!/usr/bin/env bash
# ShopHeap on .NET and on the built-in heap: collect, convert, report and leaks beside the stock tool.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

# In turn, because a pause depends on the machine's state more than on who asked for it.
collect_with_each_tool() {
    collect_noting_cost collect "$gcdump" --method events --no-names
    collect_noting_cost stock-collect "$stock" -t "$1"
}

# Two sessions come first, because the runtime may keep the memory that one session makes it take.
race_collect() {
    for ((run = 0; run < runs; run++)); do
        collect_noting_cost sparing "$gcdump" --method events --sessions 2 --no-names
    done
    for ((run = 0; run < runs || run < 3; run++)); do
        collect_noting_cost named "$gcdump" --method events
        collect_noting_cost plain "$gcdump" --method events --no-names
        mv "$work/named.gcdump" "$work/named-$((run % 3)).dump"
        mv "$work/plain.gcdump" "$work/plain-$((run % 3)).dump"
    done
    "$gcdump" collect -p "$target" --trace-only -o "$work/shop.nettrace" >/dev/null 2>&1
    race_stock_collect $((30 + size / 1000000)) collect_with_each_tool
    echo "           target under the stock tool: $(cost_of stock-collect); under ours: $(cost_of collect)"
    echo "           with two sessions: $(cost_of sparing)"
    calculate '           our pause is %.2f of the stock one, and our collect takes %.2f times that pause\n' \
        "$(median collect-pause) / $(median stock-collect-pause), $(median collect) / $(median collect-pause)"
    calculate 'names      collect takes %.3f s with them, %.2f times as long\n' "$(median named), $(median named) / $(median plain)"
}

time_checksum() {
    for ((run = 0; run < runs * 7; run++)); do
        rm -f "$work/timed.gcdump"
        measure hashed "$gcdump" convert "$work/shop.nettrace" -o "$work/timed.gcdump"
        rm "$work/timed.gcdump"
        LD_PRELOAD=$build/bench/no-checksum.so measure unhashed "$gcdump" convert "$work/shop.nettrace" -o "$work/timed.gcdump"
    done
    rm "$work/timed.gcdump"
    calculate '           in our slowest run of %d: %.1fx\n' \
        "$((runs * 8)), $(median stock-convert) / $(cat "$work"/{convert,hashed}.series | sort -g | awk 'END { print $1 }')"
    calculate '           the checksum adds %.1f%% to the wall time, and %.1f%% to the CPU time\n' \
        "100 * $(median hashed) / $(median unhashed) - 100, 100 * $(median hashed 2) / $(median unhashed 2) - 100"
}

# A virtual machine may hand memory that has been free for two seconds back to its host, and is then slow to supply it.
time_report_back_to_back() {
    for ((run = 0; run < runs * 3; run++)); do
        measure report-again "$gcdump" report "$work/ours.gcdump"
    done
    calculate '           back to back: %.3f s, %.1fx\n' "$(median report-again), $(median stock-report) / $(median report-again)"
}

time_floor_and_leaks() {
    local dump=$work/ours.gcdump
    for ((run = 0; run < runs; run++)); do
        rm -f "$work/zeros"
        # shellcheck disable=SC2016 # The inner shell expands these.
        measure floor sh -c 'dd if="$1" of=/dev/null bs=256k && dd if=/dev/zero of="$2" bs=256k count="$3" iflag=count_bytes' \
            - "$work/shop.nettrace" "$work/zeros" "$(stat -c %s "$dump")"
        measure read dd if="$dump" of=/dev/null bs=256k
        measure leaks "$gcdump" leaks "$work"/plain-?.dump
        measure named-leaks "$gcdump" leaks "$work"/named-?.dump
    done
    calculate '           report: %.1f bytes per object\n' "$(median report 3) * 1024 / $(fact "$dump" objects)"
    calculate 'leaks      %.3f s over three dumps, %.1f times report; with field names %.3f s, %.1f times\n' \
        "$(median leaks), $(median leaks) / $(median report), $(median named-leaks), $(median named-leaks) / $(median report)"
    calculate 'floor      %.3f s to read the trace and write as many bytes as the dump has; %.3f s to read the dump\n' \
        "$(median floor), $(median read)"
}

time_built_in_heap() {
    start_target "$build/samples/shop-heap" "$1"
    for ((run = 0; run < runs; run++)); do
        collect_noting_cost built-in "$gcdump"
    done
    stop_target
    echo "built-in   $(cost_of built-in); $(calculate %.2f "$(median built-in-pause) / $(median collect-pause)") of CoreCLR's pause"
}

for size in ${SIZES:-1000000 9000000 30000000}; do
    forget_series
    heading "ShopHeap, $size objects"
    SHOP_HEAP_NUDGE=1 start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll "$size"
    race_collect
    stop_target
    rm -f "$work"/*.gcdump
    race_convert "$work/shop.nettrace"
    time_checksum
    race_report "$work/ours.gcdump"
    time_report_back_to_back
    time_floor_and_leaks
    time_built_in_heap "$size"
done
