#!/usr/bin/env bash
# Runs `gcdump collect` inside a restricted pod for each combination of the lists below, and prints a line for each run and
# then each refusal. Fails if a process dies, a dump fails, a refusal names no way out, or --dry-run said otherwise.
# It runs under machine.sh: see `make lab-matrix`.
set -uo pipefail

: "${VERSIONS:=8 10 11}" "${SHAPES:=objects buffers array bursting dropped}" "${FULLNESS:=35 55 85}"
: "${LIMITS:=visible hidden}" "${DISKS:=disk none}" "${RIGHTS:=right none}" "${HEAP_MB:=40}"
gcdump=$GCDUMP_TEST_BUILD/gcdump-static
work=$LAB_MACHINE/matrix
mkdir "$work"
touch "$work/refusals"
is_running=false
runs=0 deaths=0 faults=0

stop_service() {
    $is_running && pod stop app
    is_running=false
}

# A pod serves many runs, for as long as they leave it as it was.
prepare_service() {
    if ! $is_running; then
        pod start app --dotnet "$version" --memory max --disk -- dotnet /opt/Heaps/Heaps.dll "$shape" "$HEAP_MB" >/dev/null || exit
        is_running=true
        held=$(pod held app)
    fi
    # The service that bursts must fit at its peak.
    local peak=$held own=max above=max group=/sys/fs/cgroup/kubepods/app
    [[ $shape == bursting ]] && peak=$((held + HEAP_MB))
    limit_mb=$((peak * 100 / fullness))
    if [[ $limit == visible ]]; then own=${limit_mb}M; else above=${limit_mb}M; fi
    node "rm -f /data/app/* /run/pods/app/tmp/*.nettrace; echo $own >$group/app/memory.max; echo $above >$group/memory.max
        echo $([[ $right == right ]] && echo 0 || echo 1) >/proc/sys/kernel/yama/ptrace_scope"
}

# Emulation is too slow for the usual limit on the pause. With no disk the dump is streamed.
collect() {
    pod exec app gcdump collect -p 1 --max-pause 10m -o "$([[ $disk == disk ]] && echo /data/dump.gcdump || echo -)" "$@"
}

# Sets `result`.
dump() {
    local plan status
    plan=$(collect --dry-run --format json 2>/dev/null)
    collect >"$work/dump" 2>"$work/errors"
    status=$?
    if ! pod say app check >/dev/null 2>&1; then
        result="DIED (the plan was $(jq -r .method <<<"$plan"))"
    elif ((status == 0)); then
        [[ $disk == disk ]] && node 'cat /data/app/dump.gcdump' >"$work/dump"
        result="whole by $("$gcdump" info "$work/dump" --format json | jq -r 'select(.complete) | .method')"
        [[ $result == "whole by $(jq -r 'select(.refusal == null) | .method' <<<"$plan")" ]] || result="FAULT: $result, against the dry run"
    elif [[ $(jq '.refusal != null and (.remedies | length) > 0' <<<"$plan") == true ]]; then
        result="refused ($(jq -r '"\(.refusal_cause): \(.remedies)"' <<<"$plan"))"
        printf '%s\t%s\n' "$case" "$(tail -n 1 "$work/errors")" >>"$work/refusals"
    else
        result="FAULT: status $status"
    fi
    [[ $result == DIED* || $result == FAULT* ]] && result+=": $(tr '\n' ' ' <"$work/errors")"
}

run_case() {
    prepare_service
    case=$(printf '.NET %s\t%s\t%s%% of %s MB\t%s limit\t%s\t%s' "$version" "$shape" "$fullness" "$limit_mb" "$limit" \
        "${disk/none/no disk}" "${right/none/no right}")
    dump
    printf '%s\t%s\n' "$case" "$result"
    runs=$((runs + 1))
    case $result in
    DIED*) deaths=$((deaths + 1)) && stop_service ;;
    FAULT*) faults=$((faults + 1)) && stop_service ;;
    *events) stop_service ;;
    esac
}

for version in $VERSIONS; do
    for shape in $SHAPES; do
        for right in $RIGHTS; do
            for fullness in $FULLNESS; do
                for limit in $LIMITS; do
                    for disk in $DISKS; do
                        run_case
                    done
                done
            done
        done
        stop_service
    done
done

printf '\nThe refusals:\n'
cat "$work/refusals"
echo "$runs runs: $deaths deaths, $faults faults, $(wc -l <"$work/refusals") refusals"
((deaths + faults == 0))
