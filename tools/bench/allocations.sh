#!/usr/bin/env bash
# What sampling allocations costs the target: the Store sample's CPU time for the same requests with and
# without `collect --allocations`.
# shellcheck source=tools/bench/common.sh
source "$(dirname "$0")/common.sh"

requests=${REQUESTS:-20000}
store=build/dotnet/Store/Store.dll
[[ -f $store ]] || make "$store"

target_cpu_ms() {
    awk -v hz="$(getconf CLK_TCK)" '{ print ($14 + $15) * 1000 / hz }' "/proc/$target/stat"
}

# note_cpu SERIES COMMAND...
note_cpu() {
    local series=$1 before
    shift
    before=$(target_cpu_ms)
    "$@" > /dev/null 2>&1
    echo $(($(target_cpu_ms) - before)) >> "$work/$series.series"
}

serve() {
    echo "$requests" | DOTNET_gcServer=0 dotnet "$store" load "$url"
}

dotnet "$store" serve > "$work/ready" &
target=$!
until url=$(grep -o 'http://.*' "$work/ready"); do
    kill -0 "$target" || die "Store did not start"
    sleep 0.2
done
serve > /dev/null
serve > /dev/null
for ((run = 0; run < runs; run++)); do
    note_cpu plain serve
    "$gcdump" collect -p "$target" --allocations 1h -o "$work/unused.gcdump" 2> /dev/null &
    sampler=$!
    sleep 1
    note_cpu sampled serve
    kill "$sampler" || die "the sampling ended early"
    wait "$sampler" || true
done

echo "Store, $requests requests: $(median plain) ms of CPU time, and $(median sampled) ms while sampled" \
    "($(calculate '%+.1f%%' "100 * ($(median sampled) / $(median plain) - 1)"))"
