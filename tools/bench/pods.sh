#!/usr/bin/env bash
# `leaks` and `html` on 100 pods: three dumps of Store, with a leak, copied under 100 host names.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

[[ -e build/dotnet/Store/Store.dll ]] || die "Store is missing; run 'make build/dotnet/Store/Store.dll'"
tools/scorecard/record.sh "$gcdump" "$work/one" 3 Store carts
mkdir "$work/pods"
"$build/bench/clone-pods" "$work/pods" 100 "$work"/one/*.gcdump

echo "100 pods of Store, $(fact "$work/one/3.gcdump" objects) objects each"
for ((run = 0; run < runs; run++)); do
    measure one-pod "$gcdump" leaks "$work/one"
    measure three-dumps-each "$gcdump" leaks "$work/pods"
    measure one-dump-each "$gcdump" leaks "$work"/pods/*/3.gcdump
    measure html "$gcdump" html "$work/pods" -o "$work/pods.html"
done
for series in one-pod three-dumps-each one-dump-each html; do
    printf '%-18s %s s, %s s of CPU, %s KB\n' "$series" "$(median $series)" "$(median $series 2)" "$(median $series 3)"
done
