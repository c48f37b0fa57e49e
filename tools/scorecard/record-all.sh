#!/usr/bin/env bash
# record-all.sh GCDUMP FOLDER NAMES ANSWERS...
# Records each series of the ANSWERS that FOLDER lacks, and whose METHOD/NAME matches the regular expression NAMES.
# ALLOCATIONS is the time to sample each leak; empty for none.
set -euo pipefail

gcdump=$1 folder=$2 names=$3
shift 3
scripts=$(dirname "$0")

# A line for each series: method, name, dumps, whether to sample, the application, its argument, and its environment.
# shellcheck disable=SC2016
plan='.application as $application | .fixed as $fixed | (.methods // ["memory", "events"])[] as $method
    | (.leaks[]? | [.name, 4, .suspect != null, $application, .name, .environment],
        (select($fixed) | [.name + "-fixed", 4, false, $fixed, .name, .environment])),
      (.healthy[]? | [.name, 12, false, .application // $application, "", .environment])
    | [$method] + .[:5] + [.[5] // {} | to_entries | map("\(.key)=\(.value)") | join(" ")] | map(tostring) | join("|")'

failed=0
while IFS='|' read -r method name dumps samples application argument environment <&3; do
    [[ $method/$name =~ $names && ! -d $folder/$method/$name ]] || continue
    echo "recording $method/$name" >&2
    read -ra settings <<< "$environment"
    case $method/$samples in
    memory/true) settings+=(COLLECT_FLAGS='--method memory' "ALLOCATIONS=${ALLOCATIONS-3s}") ;;
    memory/*) settings+=(COLLECT_FLAGS='--method memory' ALLOCATIONS=) ;;
    *) settings+=(COLLECT_FLAGS='--method events --no-names' ALLOCATIONS=) ;;
    esac
    env "${settings[@]}" "$scripts/record.sh" "$gcdump" "$folder/$method/$name" "$dumps" "$application" \
        ${argument:+"$argument"} || failed=1
done 3< <(jq -r "$plan" "$@")
exit $failed
