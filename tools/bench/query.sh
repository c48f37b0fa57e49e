#!/usr/bin/env bash
# Counting by type in SQL, beside `report` on the same dump. The target is at most three times as long.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

for size in ${SIZES:-9000000}; do
    forget_series
    start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll "$size"
    "$gcdump" collect -p "$target" -o "$work/shop.gcdump" >/dev/null 2>&1 || die "cannot dump ShopHeap"
    stop_target
    for ((run = 0; run < runs; run++)); do
        measure report "$gcdump" report "$work/shop.gcdump"
        measure query "$gcdump" query "$work/shop.gcdump" --format csv \
            'SELECT count(*) AS n, type FROM objects GROUP BY type ORDER BY n DESC'
    done
    [[ $(awk -F, 'NR > 1 { sum += $1 } END { print sum }' "$work/query.out") == "$(fact "$work/shop.gcdump" objects)" ]] ||
        die "the query's counts do not add up to the dump's objects"
    printf '\nSQL over ShopHeap, %s objects\n' "$size"
    calculate 'query      %.3f s to count by type, %.1f times report; %.0f MB\n' \
        "$(median query), $(median query) / $(median report), $(median query 3) / 1024"
    rm "$work/shop.gcdump"
done
