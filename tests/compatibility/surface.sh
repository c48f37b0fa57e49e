#!/usr/bin/env bash
# Prints what programs and scripts can rely on, a line each: exported symbols, the public headers'
# constants and struct fields, commands and options, the keys of every JSON result, and the parts of memory.
# Usage: surface.sh BUILD_FOLDER
set -euo pipefail
export LC_ALL=C

build=$(realpath "$1")
gcdump=$build/gcdump
work=$(mktemp -d)
export TMPDIR=$work
trap 'rm -rf "$work"' EXIT

symbols() {
    local library
    for library in libgcdump libgcdump-runtime libgcdump-heap; do
        nm -D --defined-only "$build/$library.so.0" | awk -v library=$library '$2 == "T" { print "symbol", library, $3 }'
    done
}

# From the compiler's debug information: each constant's value, and each field's place in its struct.
layouts() {
    printf '#include <gcdump/%s.h>\n' gcdump host heap |
        cc -x c -c -g -fno-eliminate-unused-debug-types -I. -Iruntime/include -Iruntime/hosts/builtin/include - -o "$work/headers.o"
    readelf --debug-dump=info "$work/headers.o" | awk '
        /Abbrev Number/ { tag = $NF; if (tag ~ /structure_type/) { owner = ""; place = 0 } }
        /DW_AT_name/ && tag ~ /structure_type/ { owner = $NF }
        /DW_AT_name/ && tag ~ /member/ && owner ~ /^gc/ { printf "field %s %02d %s\n", owner, place++, $NF }
        /DW_AT_name/ { name = $NF }
        /DW_AT_const_value/ && name ~ /^GC/ { print "constant", name, $NF }'
}

options() {
    local command
    for command in $("$gcdump" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
        echo "command $command"
        "$gcdump" "$command" --help | awk -v command="$command" '
            /^  -., --/ { print "option", command, substr($1, 1, 2); $0 = "    " substr($0, 5) }
            /^      --/ {
                print "option", command, $1
                if ($2 ~ /^[a-z0-9|]*\|[a-z0-9]*$/)
                    for (i = split($2, choices, "|"); i > 0; i--)
                        print "option", command, $1, choices[i]
            }'
    done
}

# keys LABEL ARGUMENT...
keys() {
    local label=$1
    shift
    "$gcdump" "$@" --format json 2>"$work/errors" >"$work/result" || { cat "$work/errors" >&2; exit 1; }
    jq -r --arg name "$label" 'paths | map(strings) | "key \($name) \(join("."))"' "$work/result"
}

results() {
    coproc TARGET { exec "$build/samples/leaky-service"; }
    local pid=$TARGET_PID input=${TARGET[1]} output=${TARGET[0]} number
    read -r <&"$output"
    keys ps ps
    keys dry-run collect -p "$pid" --dry-run
    for number in 1 2 3; do
        echo >&"$input"
        read -r <&"$output"
        keys collect collect -p "$pid" -o "$work/$number.gcdump" --keep-trace "$work/trace" --values
    done
    keys watch watch -p "$pid" --count 1 -o "$work/watched"
    exec {input}>&-
    wait "$pid"
    keys info info "$work/3.gcdump"
    keys report report "$work/3.gcdump"
    keys tree tree "$work/3.gcdump"
    keys paths paths "$work/3.gcdump" --type String
    keys diff diff "$work"/[13].gcdump
    keys leaks leaks "$work"/[123].gcdump
    keys inspect inspect "$work/3.gcdump" --type Session
    keys strings strings "$work/3.gcdump"
    keys async async "$work/3.gcdump"
    keys query query "$work/3.gcdump" 'select * from objects, types, refs, roots, dominators, dump limit 1'
    keys events events "$work/trace" --event GCStart
    keys events-summary events "$work/trace" --summary
    keys events-jit events "$work/trace" --jit
}

# What only a dump of .NET has.
dotnet_results() {
    local dump=tests/files/fixtures/written-by-0.3.0.gcdump
    keys info info $dump
    keys report-dead report $dump --dead
    keys leaks leaks $dump --min-size 1KB
    jq -r '.process[] | "part \(.name)"' "$work/result"
}

{
    symbols
    layouts
    options
    results
    dotnet_results
} | sort -u
