#!/usr/bin/env bash
# The memory method beside dotnet-gcdump, and report on a core beside dotnet-dump. MEMORY_HEAPS are NAME:COUNT; only
# the first is given to those tools.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

dotnet_dump=$(dirname "$stock")/dotnet-dump
[[ -x $dotnet_dump ]] || die "dotnet-dump is missing; run 'make setup bench'"

collect_from_memory() {
    collect_noting_cost collect "$gcdump" --method memory
}

collect_with_each_tool() {
    collect_from_memory
    collect_noting_cost stock-collect "$stock" -t "$1"
}

# The counts of one of the shop's types must agree.
race_dumpheap() {
    for ((run = 0; run < runs; run++)); do
        measure dumpheap "$dotnet_dump" analyze "$work/core" -c 'setsymbolserver -disable' -c 'dumpheap -stat' -c exit
        measure report "$gcdump" report "$work/core"
    done
    heading 'report on a core, beside dumpheap -stat (target: 8 times)'
    compare report dumpheap report
    local theirs ours
    theirs=$(awk '$NF == "Shop.Line" { print $2 }' "$work/dumpheap.out")
    ours=$(awk '$NF == "Shop.Line" { print $1 }' "$work/report.out")
    [[ $ours && $theirs == "$ours" ]] || die "the tools disagree on the count of Shop.Line: $theirs and $ours"
}

is_first=1
for heap in ${MEMORY_HEAPS:-ShopHeap:9000000 AppHeap:9000000 ShopHeap:3000000 ShopHeap:30000000}; do
    forget_series
    SHOP_HEAP_NUDGE=1 start_target dotnet "build/dotnet/${heap%:*}/${heap%:*}.dll" "${heap#*:}"
    if ((is_first)); then
        heading "$heap, from memory (targets: 15 times as fast, and a 40th of the pause)"
        race_stock_collect 40 collect_with_each_tool
        calculate '           the pause is 1/%.0f of the walk, which takes %.2f s\n' \
            "$(median stock-collect-pause) / $(median collect-pause), $(median stock-collect-pause)"
        # Last, because it prints to the target's output, from which the pauses are read.
        "$dotnet_dump" collect -p "$target" --type Heap -o "$work/core" >/dev/null
    else
        printf '\n%s, from memory\n' "$heap"
        for ((run = 0; run < runs; run++)); do
            collect_from_memory
        done
    fi
    stop_target
    [[ $(fact "$work/collect.gcdump" complete) == true ]] || die "the dump is not complete"
    calculate '           %.2f s to the file in %.0f MB, %.2f times the live heap (target: 1.25); ' \
        "$(median collect), $(median collect 3) / 1024, $(median collect 3) * 1024 / $(fact "$work/collect.gcdump" bytes)"
    printf '%s\n' "$(cost_of collect)"
    ((!is_first)) || race_dumpheap
    rm -f "$work/core" "$work"/*.gcdump
    is_first=0
done
