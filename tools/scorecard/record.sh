#!/usr/bin/env bash
# record.sh GCDUMP FOLDER DUMPS APPLICATION [CASE]
# Runs an application, and writes FOLDER/1.gcdump and so on. One round of work warms it up, and one more comes before
# each dump. APPLICATION is Store, csc, pwsh, or the path of a program that does a round for each line of its input.
# Settings: COLLECT_FLAGS; ALLOCATIONS, a time to sample for one more dump in FOLDER/sampled; STORE, the path of Store.
set -euo pipefail

gcdump=$1 folder=$2 dumps=$3 application=$4
shift 4
read -ra flags <<< "${COLLECT_FLAGS:-}"
scripts=$(dirname "$0")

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

# Compiling hot methods a second time would cost more than these few rounds do, and so would spinning.
export DOTNET_TC_CallCounting=0 DOTNET_ThreadPool_UnfairSemaphoreSpinLimit=0
export DOTNET_CLI_TELEMETRY_OPTOUT=1 POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off
mkfifo "$TMPDIR"/{ready,rounds,done}

# The command reads a line for each round, and prints one after it.
start_worker() {
    "$@" < "$TMPDIR/rounds" > "$TMPDIR/done" &
    started+=($!)
    exec 4> "$TMPDIR/rounds" 5< "$TMPDIR/done"
}

start_program() {
    start_worker "$@"
    target=$!
    read -r _ <&5
}

start_store() {
    local store=${STORE:-build/dotnet/Store/Store.dll} url
    dotnet "$store" serve "$@" > "$TMPDIR/ready" &
    target=$!
    started+=("$target")
    exec 3< "$TMPDIR/ready"
    read -r _ _ url <&3
    DOTNET_gcServer=0 DOTNET_EnableDiagnostics=0 start_worker dotnet "$store" load "${url#url=}" "$@"
}

# Each round has the server compile the Leaks sample, with one class that is new.
compile_rounds() {
    local references=("$dotnet_root"/packs/Microsoft.{NETCore,AspNetCore}.App.Ref/10.*/ref/*/*.dll) round=0
    while read -r _; do
        printf 'global using System%s;\n' '' .Collections.Generic .IO .Linq .Net.Http .Threading{,.Tasks} \
            > "$TMPDIR/Round.cs"
        echo "class Round$((++round)) { public string Name$round => \"round $round\"; }" >> "$TMPDIR/Round.cs"
        DOTNET_EnableDiagnostics=0 dotnet "$roslyn/csc.dll" -shared:"$1" -nologo -unsafe -nullable \
            -out:"$TMPDIR/round.dll" "${references[@]/#/-r:}" "$TMPDIR/Round.cs" samples/dotnet/Leaks/*.cs >&2
        echo "done"
    done
}

start_compiler_server() {
    local pipe=scorecard-$$
    dotnet_root=$(dirname "$(readlink -f "$(command -v dotnet)")")
    roslyn=$dotnet_root/sdk/$(dotnet --version)/Roslyn/bincore
    dotnet "$roslyn/VBCSCompiler.dll" -pipename:"$pipe" &
    target=$!
    started+=("$target")
    # A client that finds no server would start its own.
    until [ -S "/tmp/$pipe" ] || [ -S "$TMPDIR/$pipe" ]; do
        kill -0 "$target"
        sleep 0.1
    done
    start_worker compile_rounds "$pipe"
}

case $application in
Store) start_store "$@" ;;
csc) start_compiler_server ;;
pwsh)
    pwsh=$(find build/scorecard/powershell -path '*/unix/pwsh.dll')
    HOME=$TMPDIR start_program dotnet "$pwsh" -NoProfile -NonInteractive -File "$scripts/rounds.ps1"
    ;;
*) start_program dotnet "$application" "$@" ;;
esac

# Store's driver takes the line as a number of requests.
do_round() {
    echo 900 >&4
    read -r _ <&5
}

# collect NAME [FLAG...]
collect() {
    "$gcdump" collect -p "$target" -o "$folder.partial/$1.gcdump" "${@:2}" "${flags[@]}" 2> "$TMPDIR/log"
}

explain_failure() {
    cat "$TMPDIR/log" >&2
    kill -0 "$target" 2> /dev/null || wait "$target" || echo "the application ended with status $?" >&2
    exit 1
}

rm -rf "$folder.partial"
mkdir -p "$folder.partial"
do_round
for ((dump = 1; dump <= dumps; dump++)); do
    do_round
    collect "$dump" || explain_failure
done
if [ "${ALLOCATIONS:-}" ]; then
    mkdir "$folder.partial/sampled"
    collect "sampled/$dump" --allocations "$ALLOCATIONS" &
    collecting=$!
    for _ in {1..6}; do
        sleep 0.3
        kill -0 "$collecting" 2> /dev/null || break
        do_round
    done
    wait "$collecting" || explain_failure
fi
rm -rf "$folder"
mv "$folder.partial" "$folder"
