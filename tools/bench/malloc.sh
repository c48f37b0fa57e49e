#!/usr/bin/env bash
# The walk of malloc. The target is under a second a GB in all, for blocks of 1 KB.
set -euo pipefail

printf '\nThe walk of malloc\n'
for size in 64 1024 65536; do
    "${BUILD:-build}/bench/malloc-walk" "$size"
done
