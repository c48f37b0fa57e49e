#!/usr/bin/env bash
# Runs `gcdump collect` inside a restricted pod for each combination of the lists below, and prints a line for each run and
# then each refusal. Fails if a process dies, a dump is begun and is not whole, or a refusal names no way out.
# It runs under machine.sh: see `make lab-matrix`.
set -uo pipefail

: "${VERSIONS:=8 10 11}" "${SHAPES:=objects buffers array bursting dropped}" "${FULLNESS:=35 60 85}"
: "${LIMITS:=visible hidden}" "${DISKS:=disk none}" "${RIGHTS:=right none}" "${HEAP_MB:=40}"
gcdump=$GCDUMP_TEST_BUILD/gcdump-static
work=$LAB_MACHINE/matrix
mkdir "$work"
touch "$work/refusals"
is_running=false
runs=0 deaths=0 faults=0 surprises=0

stop_service() {
    $is_running && pod stop app
    is_running=false
}

# A pod serves many runs, for as long as they leave it as it was.
prepare_service() {
    if ! $is_running; then
        pod start app --dotnet "$version" --memory max --disk -- dotnet /opt/Heaps/Heaps.dll "$shape" "$HEAP_MB" >/dev/null || exit
        is_running=true
        # That shape has no size of its own.
        [[ $shape == dropped ]] && pod exec app dd if=/dev/zero of=/dev/shm/ballast bs=1M count="$HEAP_MB" status=none
        held=$(pod held app)
    elif [[ $shape != bursting ]]; then
        # Answering gcdump's questions makes it grow, and a limit below its size would kill it.
        held=$(printf '%s\n' "$held" "$(pod held app)" | sort -n | tail -n 1)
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

# Sets `result`, and `foreseen` to what the dry run said.
dump() {
    local status refusal
    foreseen=$(collect --dry-run --format json 2>/dev/null | jq -r 'if .refusal then "refused" else "whole by \(.method)" end')
    collect >"$work/dump" 2>"$work/errors"
    status=$?
    [[ $disk == disk ]] && ((status == 0)) && node 'cat /data/app/dump.gcdump' >"$work/dump"
    # Force is no way out, so another must come before it.
    refusal=$(grep '^gcdump: no method is safe here.*; or ' "$work/errors")
    if ! pod say app check >/dev/null 2>&1; then
        result=DIED
    elif ((status == 0)); then
        result=$("$gcdump" info "$work/dump" --format json | jq -r 'if .complete then "whole by \(.method)" else "FAULT" end')
    elif [[ $refusal ]] && ! grep -q 'was paused' "$work/errors"; then
        result=refused
        printf '%s\t%s\n' "$case" "$refusal" >>"$work/refusals"
    else
        result="FAULT"
    fi
    [[ $result == whole* || $result == refused ]] || result+=" (status $status): $(tr '\n' ' ' <"$work/errors")"
}

run_case() {
    prepare_service
    case=$(printf '.NET %s\t%s\t%s%% of %s MB\t%s limit\t%s\t%s' "$version" "$shape" "$fullness" "$limit_mb" "$limit" \
        "${disk/none/no disk}" "${right/none/no right}")
    dump
    # What is free changes by a few megabytes from moment to moment, so at the margin the two may differ.
    local remark=
    [[ $result == "$foreseen" ]] || remark="; the dry run said $foreseen" surprises=$((surprises + 1))
    printf '%s\t%s\n' "$case" "$result$remark"
    runs=$((runs + 1))
    case $result in
    DIED*) deaths=$((deaths + 1)) && stop_service ;;
    "whole by events") stop_service ;;
    whole* | refused) ;;
    *) faults=$((faults + 1)) && stop_service ;;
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
echo "$runs runs: $deaths deaths, $faults faults, $(wc -l <"$work/refusals") refusals, $surprises unlike the dry run"
((deaths + faults == 0))
