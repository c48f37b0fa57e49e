#!/usr/bin/env bash
# record.sh GCDUMP FOLDER DUMPS [FEATURE]
# Runs the Store sample under load, with FEATURE's leak turned on, and writes FOLDER/1.gcdump and so on.
# One round of requests warms it up, and one more comes before each dump.
# A leak's last dump also has values, and the allocations of its round.
# Settings: REQUESTS in a round; ALLOCATIONS, the time to sample, or empty for neither; more COLLECT_FLAGS.
set -euo pipefail

gcdump=$1 folder=$2 dumps=$3
shift 3
store=${STORE:-build/dotnet/Store/Store.dll}
read -ra flags <<< "${COLLECT_FLAGS:-}"

TMPDIR=$(mktemp -d)
export TMPDIR
started=()
finish() {
    # SIGKILL, because a process whose finalizer is stuck does not exit.
    disown -a
    kill -KILL "${started[@]}" 2> /dev/null || true
    rm -rf "$TMPDIR"
}
trap finish EXIT

# Compiling hot methods a second time would cost more than these few requests do.
export DOTNET_TC_CallCounting=0
mkfifo "$TMPDIR"/{ready,rounds,done}
dotnet "$store" serve "$@" > "$TMPDIR/ready" &
service=$!
started+=("$service")
exec 3< "$TMPDIR/ready"
read -r _ _ url <&3

DOTNET_gcServer=0 DOTNET_EnableDiagnostics=0 dotnet "$store" load "${url#url=}" "$@" \
    < "$TMPDIR/rounds" > "$TMPDIR/done" &
started+=($!)
exec 4> "$TMPDIR/rounds" 5< "$TMPDIR/done"

serve_round() {
    echo "${REQUESTS:-900}" >&4
    read -r _ <&5
}

# collect NUMBER [FLAG...]
collect() {
    "$gcdump" collect -p "$service" -o "$folder.partial/$1.gcdump" "${@:2}" "${flags[@]}" 2> "$TMPDIR/log"
}

explain_failure() {
    cat "$TMPDIR/log" >&2
    kill -0 "$service" 2> /dev/null || wait "$service" || echo "the service ended with status $?" >&2
    exit 1
}

rm -rf "$folder.partial"
mkdir -p "$folder.partial"
serve_round
for ((dump = 1; dump < dumps; dump++)); do
    serve_round
    collect "$dump" || explain_failure
done
if [ $# = 0 ] || [ -z "${ALLOCATIONS=4s}" ]; then
    serve_round
    collect "$dumps" || explain_failure
else
    collect "$dumps" --values --allocations "$ALLOCATIONS" &
    collecting=$!
    sleep 0.3
    serve_round
    wait "$collecting" || explain_failure
fi
rm -rf "$folder"
mv "$folder.partial" "$folder"
