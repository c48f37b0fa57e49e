#!/usr/bin/env bash
# record-all.sh GCDUMP FOLDER [NAME...]
# Records each series that FOLDER lacks: four dumps of each leak, and twelve of each healthy run.
set -euo pipefail

gcdump=$1 folder=$2
shift 2
record=$(dirname "$0")/record.sh
names=("$@")
if [ $# = 0 ]; then
    mapfile -t names < <(sed -n 's/^ *"name": "\(.*\)",$/\1/p' samples/dotnet/Store/answers.json)
    names+=(healthy-{1..5})
fi

for name in "${names[@]}"; do
    [ -d "$folder/$name" ] && continue
    echo "recording $name" >&2
    case $name in
    healthy-[24]) DOTNET_gcServer=0 "$record" "$gcdump" "$folder/$name" 12 ;;
    healthy-*) "$record" "$gcdump" "$folder/$name" 12 ;;
    *) "$record" "$gcdump" "$folder/$name" 4 "$name" ;;
    esac
done
