#!/usr/bin/env bash
# 100 million objects on .NET, once through collect and leaks. It needs 20 GB of memory and 10 GB of disk.
# METHOD=events takes it through the runtime's events.
# shellcheck source=tools/bench/common.sh
. "$(dirname "$0")/common.sh"

start_target dotnet build/dotnet/ShopHeap/ShopHeap.dll 100000000
collect_noting_cost collect "$gcdump" --method "${METHOD:-memory}"
stop_target
dump=$work/collect.gcdump
printf '\nShopHeap, %s objects, complete: %s\n' "$(fact "$dump" objects)" "$(fact "$dump" complete)"
measure leaks "$gcdump" leaks "$dump"
for job in collect leaks; do
    calculate '%-10s %.1f s, %.0f MB\n' "\"$job\", $(median $job), $(median $job 3) / 1024"
done
calculate '           collect took %.2f times the live heap (target: 1.25)\n' "$(median collect 3) * 1024 / $(fact "$dump" bytes)"
echo "target     $(cost_of collect); the file has $(($(stat -c %s "$dump") >> 20)) MB"
head -n 8 "$work/leaks.out"
