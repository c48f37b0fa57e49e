#!/usr/bin/env bash
# Hard shapes: beside the stock tool at the first size, and our cost per object as the heap grows.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

read -r small large <<<"${SHAPE_SIZES:-3000000 30000000}"

# growth_of JOB
growth_of() {
    calculate "%-10s ns per object %6.1f -> %6.1f (%.2fx)" \
        "\"$1\", $(median "$1") * 1e9 / $small, $(median "large-$1") * 1e9 / $large, $(median "large-$1") / $large * $small / $(median "$1")"
    calculate '   bytes per object %5.1f -> %5.1f (%.2fx)\n' \
        "$(median "$1" 3) * 1024 / $small, $(median "large-$1" 3) * 1024 / $large, $(median "large-$1" 3) / $large * $small / $(median "$1" 3)"
}

for shape in ${SHAPES:-shop list array random-edges random-order many-types many-statics}; do
    forget_series
    heading "Shape $shape, $small objects, then $large"
    "$build/bench/make-trace" "$shape" "$small" "$work/shape.nettrace"
    race_convert "$work/shape.nettrace"
    race_report "$work/ours.gcdump"

    rm "$work/shape.nettrace" "$work"/*.gcdump
    "$build/bench/make-trace" "$shape" "$large" "$work/shape.nettrace"
    for ((run = 0; run < runs; run++)); do
        rm -f "$work/ours.gcdump"
        measure large-convert "$gcdump" convert "$work/shape.nettrace" -o "$work/ours.gcdump"
        measure large-report "$gcdump" report "$work/ours.gcdump"
    done
    [[ $(fact "$work/ours.gcdump" objects) == "$large" ]] || die "objects are missing from the large $shape"
    growth_of convert
    growth_of report
    rm "$work/shape.nettrace"
done
