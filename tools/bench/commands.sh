#!/usr/bin/env bash
# Every command that reads a dump, every export and the C library, on small and large heaps, in one table. Each
# time is also given as a multiple of dotnet-gcdump's `report` on the same dump, and of ours.
# HEAPS are NAME:COUNT: "shop" and "app" with that many objects, and "hung" with that many async methods.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

dumps=("$work"/{1,2,3}.gcdump)
first=${dumps[0]}

record() {
    case $1 in
    shop) start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll "$2" ;;
    app) start_target dotnet build/dotnet/AppHeap/AppHeap.dll "$2" ;;
    hung) start_target dotnet build/dotnet/AppHeap/AppHeap.dll 1000 "$2" ;;
    *) die "HEAPS names shop, app and hung, not $1" ;;
    esac
    measure collect "$gcdump" collect -p "$target" --values -o "$work/values.gcdump"
    for dump in "${dumps[@]}"; do
        measure collect "$gcdump" collect -p "$target" -o "$dump"
        echo grow >&3
        read -r _ <&4
    done
    measure collect "$gcdump" collect -p "$target" --trace-only -o "$work/trace.nettrace"
    stop_target
    measure collect "$gcdump" convert "$work/trace.nettrace" -o "$work/converted.gcdump"
    sync "$work"/*.gcdump "$work/trace.nettrace"
}

# time_job LABEL PROGRAM [ARGUMENT...]
time_job() {
    local label=$1 series=${1// /-}
    shift
    for ((run = 0; run < runs; run++)); do
        measure "$series" "$@"
        rm -f "$work/output"
    done
    print_row "$label" "$series"
}

print_row() {
    calculate '%-14s %-22s %8.3f %8.3f %8.0f %9.2f %9.2f\n' "\"$heap\", \"$1\", $(median "$2"), $(median "$2" 2), \
        $(median "$2" 3) / 1024, $(median "$2") / $(median stock-report), $(median "$2") / $(median report)"
}

time_commands() {
    local format
    race_report "$first" >/dev/null
    print_row 'dotnet-gcdump report' stock-report
    print_row report report
    time_job info "$gcdump" info "$first"
    time_job tree "$gcdump" tree "$first"
    time_job paths "$gcdump" paths "$first" --type System.String
    time_job inspect "$gcdump" inspect "$first" --type System.String
    time_job strings "$gcdump" strings "$work/values.gcdump"
    time_job async "$gcdump" async "$first"
    time_job query "$gcdump" query "$first" --format csv 'SELECT count(*) AS n, type FROM objects GROUP BY type ORDER BY n DESC'
    time_job diff "$gcdump" diff "${dumps[@]:0:2}"
    time_job 'leaks on three' "$gcdump" leaks "${dumps[@]}"
    time_job html "$gcdump" html "$first" -o "$work/output"
    time_job events "$gcdump" events "$work/trace.nettrace" --summary
    time_job convert "$gcdump" convert "$work/trace.nettrace" -o "$work/output"
    time_job 'info on its result' "$gcdump" info "$work/converted.gcdump"
    for format in folded msgpack heapsnapshot sqlite; do
        time_job "export $format" "$gcdump" export "$first" --to "$format" -o "$work/output"
    done
    [[ $(awk -F, 'NR > 1 { sum += $1 } END { print sum }' "$work/query.out") == "$(fact "$first" objects)" ]] ||
        die "the query's counts do not add up to the dump's objects"
}

time_library() {
    local library=$build/bench/library
    time_job 'library open' "$library" open "$first"
    time_job 'library walk' "$library" walk "$first"
    time_job 'library paths' "$library" paths "$first" System.String
    time_job 'library leaks' "$library" leaks "${dumps[@]}"
    [[ $(<"$work/library-walk.out") == "$(fact "$first" bytes)" ]] || die "the library's sizes do not add up to the dump's"
}

printf '\n%-14s %-22s %8s %8s %8s %9s %9s\n' Heap Job 'wall s' 'CPU s' 'peak MB' 'x stock' 'x report'
for heap in ${HEAPS:-app:25000 shop:9000000 app:9000000 hung:1000000}; do
    forget_series
    record "${heap%:*}" "${heap#*:}"
    time_commands
    time_library
    rm "$work"/*.gcdump "$work/trace.nettrace"
done
