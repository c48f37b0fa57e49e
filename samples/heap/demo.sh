#!/usr/bin/env bash
# Starts the leaking sample, dumps it three times over its socket, and names the leak.
# Usage: demo.sh BUILD_FOLDER [DUMP_FOLDER]
set -euo pipefail

build=$1
dumps=${2:-$build/demo}

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

mkdir -p "$dumps"
# The service ends with its standard input, so it cannot outlive this script.
coproc service { exec "$build/samples/leaky-service"; }
pid=$!
requests=${service[1]}
read -r _ <&"${service[0]}"
echo "$build/samples/leaky-service is running as process $pid."

for number in 1 2 3; do
    echo >&"$requests"
    read -r _ <&"${service[0]}"
    show "$build/gcdump" collect -p "$pid" -o "$dumps/$number.gcdump"
done
exec {requests}>&-
wait "$pid"

show "$build/gcdump" report "$dumps/3.gcdump"
show "$build/gcdump" leaks "$dumps"/{1,2,3}.gcdump
