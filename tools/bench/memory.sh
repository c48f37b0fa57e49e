#!/usr/bin/env bash
# The memory method beside the events, and report on a core beside dotnet-dump. SIZES are the object counts;
# at all but the first, only the target's growth is measured.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

dotnet_dump=$(dirname "$stock")/dotnet-dump
[[ -x $dotnet_dump ]] || die "dotnet-dump is missing; run 'make setup bench'"

collect_by() {
    for ((run = 0; run < runs; run++)); do
        collect_noting_cost "$1" "$gcdump" --method "$1"
    done
    [[ $(fact "$work/$1.gcdump" complete) == true ]] || die "the dump by $1 is not complete"
    printf '%-10s %s s to the file in %s MB; %s\n' "$1" "$(calculate %.2f "$(median "$1")")" \
        "$(calculate %.0f "$(median "$1" 3) / 1024")" "$(cost_of "$1")"
}

race_events() {
    collect_by events
    calculate 'pause      %.3f of the events (target: 0.1)\n' "$(median memory-pause) / $(median events-pause)"
    calculate 'collect    %.2f of the events (target: 0.5)\n' "$(median memory) / $(median events)"
}

# The counts of one of the shop's types must agree.
race_dumpheap() {
    for ((run = 0; run < runs; run++)); do
        measure dumpheap "$dotnet_dump" analyze "$work/core" -c 'setsymbolserver -disable' -c 'dumpheap -stat' -c exit
        measure report "$gcdump" report "$work/core"
    done
    heading 'report on a core, beside dumpheap -stat (target: 5 times)'
    compare report dumpheap report
    local theirs ours
    theirs=$(awk '$NF == "Shop.Line" { print $2 }' "$work/dumpheap.out")
    ours=$(awk '$NF == "Shop.Line" { print $1 }' "$work/report.out")
    [[ $ours && $theirs == "$ours" ]] || die "the tools disagree on the count of Shop.Line: $theirs and $ours"
}

is_first=1
for size in ${SIZES:-9000000 30000000}; do
    forget_series
    printf '\nShopHeap, %s objects, from memory (target: it grows by less than 8 MB)\n' "$size"
    start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll "$size"
    collect_by memory
    if ((is_first)); then
        race_events
        # Last, because it prints to the target's output, from which the pauses are read.
        "$dotnet_dump" collect -p "$target" --type Heap -o "$work/core" >/dev/null
    fi
    stop_target
    ((!is_first)) || race_dumpheap
    rm -f "$work/core" "$work"/*.gcdump
    is_first=0
done
