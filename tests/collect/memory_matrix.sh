#!/usr/bin/env bash
# Dumps every shape of heap at several fullnesses of a memory cgroup, with gcdump ($1) inside it and outside,
# and prints a line for each run. A refused dump is then forced. Fails if a process dies of a dump that was
# not forced. Takes root and cgroups of version 1.
set -uo pipefail

gcdump=$1
: "${LIMIT_MB:=512}" "${FULLNESS:=50 80 92}" "${VERSIONS:=8 10 11}" "${PLACES:=outside inside}"
: "${SHAPES:=objects buffers array native}" "${WAYS:=auto events blind}"
tools=${GCDUMP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gcdump-test-tools}
group=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/gcdump-matrix-$$
TMPDIR=$(mktemp -d)
export TMPDIR
target=
deaths=0

stop_target() {
    [[ $target ]] || return 0
    exec 3>&- 4<&-
    wait "$target" 2>/dev/null
    rmdir "$group"
    target=
}
trap 'stop_target; rm -rf "$TMPDIR"' EXIT
trap '' PIPE
mkfifo "$TMPDIR/in" "$TMPDIR/out"

inside() {
    echo "$BASHPID" >"$group/cgroup.procs" && exec "$@"
}

outside() {
    exec "$@"
}

# The GC's default hard limit, three quarters of the cgroup's, would not let the heap get this full.
start_target() {
    local launcher=$tools/dotnet$version/lib/dotnet/dotnet
    [[ $version == 10 ]] && launcher=dotnet
    mkdir "$group" && echo "${LIMIT_MB}M" >"$group/memory.limit_in_bytes" || exit 1
    DOTNET_GCHeapHardLimitPercent=0x62 inside "$launcher" build/dotnet/Heaps/Heaps.dll "$shape" \
        $((LIMIT_MB * fullness / 100)) <"$TMPDIR/in" >"$TMPDIR/out" &
    target=$!
    exec 3>"$TMPDIR/in" 4<"$TMPDIR/out"
    read -r _ <&4 || exit 1
}

# Sets `result`. "blind" is the events method as it is where the process's memory may not be read.
dump() {
    local options=(--method "${way/blind/events}" "$@") answer
    [[ $way == blind ]] && options+=(--no-names)
    answer=$("$place" "$gcdump" collect -p "$target" -o "$TMPDIR/dump" -t 2m --format json "${options[@]}" 2>"$TMPDIR/log")
    case $?,$(<"$TMPDIR/log") in
    0,*) result="whole ($(jq -r .method <<<"$answer"))" ;;
    3,*) result=incomplete ;;
    1,*"would likely"*) result=refused ;;
    1,*"the trace is in"*) result="trace kept" ;;
    1,*"time"*) result="over 2 minutes" ;;
    *) result="failed: $(tail -1 "$TMPDIR/log")" ;;
    esac
    rm -f "$TMPDIR"/dump* "$TMPDIR"/*.nettrace
    if ! { echo >&3 && read -r _ <&4; } 2>/dev/null; then
        result=KILLED
    fi
}

run_case() {
    start_target
    dump
    local outcome=$result
    [[ $result == KILLED ]] && deaths=$((deaths + 1))
    if [[ $result == refused ]]; then
        dump --force
        outcome="refused; forced: $result"
    fi
    printf '.NET %s\t%s\t%s%%\t%s\t%s\t%s\n' "$version" "$shape" "$fullness" "$place" "$way" "$outcome"
    stop_target
}

for way in $WAYS; do
    for version in $VERSIONS; do
        for shape in $SHAPES; do
            for fullness in $FULLNESS; do
                for place in $PLACES; do
                    run_case
                done
            done
        done
    done
done
echo "$deaths processes died of a dump that was not forced"
((deaths == 0))
