#!/usr/bin/env bash
# What sampling allocations costs the target. Two Stores serve the same requests at the same time, so that
# the machine's noise falls on both, and one of them is sampled. Then they swap, so that their own difference cancels
# too. A pair of such rounds gives one ratio of CPU time. Settings: PAIRS (8) and REQUESTS (10,000).
# shellcheck source=tools/bench/common.sh
source "$(dirname "$0")/common.sh"

pairs=${PAIRS:-8}
requests=${REQUESTS:-10000}
store=build/dotnet/Store/Store.dll
[[ -f $store ]] || make "$store"
stores=() spent=()
trap 'kill $(jobs -p) 2> /dev/null; wait; rm -rf "$work"' EXIT

# Store's own driver varies its number of clients at random, which changes the cost of a request. This has its mix.
list_requests() {
    local pages=(products categories checkout payments notifications) features turn
    read -ra features < <(dotnet "$store" 2>&1 | sed -n 's/^features: //p')
    for ((turn = 0; turn < requests / 3; turn++)); do
        echo "url = $1/${pages[turn % ${#pages[@]}]}/$turn"
        echo "url = $1/${features[2 * turn % ${#features[@]}]}/$turn"
        echo "url = $1/${features[(2 * turn + 1) % ${#features[@]}]}/$turn"
    done
}

start_store() {
    local url
    dotnet "$store" serve > "$work/ready-$1" &
    stores+=($!)
    until url=$(grep -o 'http://[^/]*' "$work/ready-$1"); do
        kill -0 "${stores[$1]}" || die "Store did not start"
        sleep 0.2
    done
    list_requests "$url" > "$work/requests-$1"
}

cpu_ticks() {
    awk '{ print $14 + $15 }' "/proc/${stores[$1]}/stat"
}

# Sets the CPU time that each has spent on it.
serve_round() {
    local side loads=()
    for side in 0 1; do
        spent[side]=$(cpu_ticks "$side")
        curl --no-progress-meter --fail --noproxy '*' --parallel --parallel-max 16 -K "$work/requests-$side" > /dev/null &
        loads+=($!)
    done
    for side in 0 1; do
        wait "${loads[side]}" || die "a request failed"
    done
    for side in 0 1; do
        spent[side]=$(($(cpu_ticks "$side") - spent[side]))
    done
}

# The time in which the sampler looks at the process beforehand is no part of the round.
sample_round() {
    "$gcdump" collect -p "${stores[$1]}" --allocations 1h -o "$work/unused.gcdump" 2> /dev/null &
    local sampler=$!
    sleep 0.5
    serve_round
    kill "$sampler" || die "the sampling ended early"
    wait "$sampler" || true
    sleep 0.3
}

start_store 0
start_store 1
for _ in 1 2 3 4; do
    serve_round
done
for ((pair = 0; pair < pairs; pair++)); do
    sample_round 0
    first="${spent[0]} / ${spent[1]}"
    sample_round 1
    calculate '%.1f\n' "100 * (sqrt($first * ${spent[1]} / ${spent[0]}) - 1)" >> "$work/cost.series"
done

echo "Store takes $(median cost)% more CPU time while it is sampled; the median of" \
    "$(sort -g "$work/cost.series" | paste -sd ' ')"
