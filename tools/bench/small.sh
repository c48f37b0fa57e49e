#!/usr/bin/env bash
# Jobs whose cost is mostly start-up.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

runs=$((runs * 5))
heading 'Small jobs: one process, and a dump of about 25,000 objects'
start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll 23000
for ((run = 0; run < runs; run++)); do
    measure stock-ps "$stock" ps
    measure ps "$gcdump" ps
done
compare ps stock-ps ps
for series in stock-ps ps; do
    grep -qw "$target" "$work/$series.out" || die "$series does not list the target"
done
measure collect "$gcdump" collect -p "$target" -o "$work/small.gcdump"
stop_target
race_report "$work/small.gcdump"
