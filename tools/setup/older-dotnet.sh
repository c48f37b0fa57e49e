#!/usr/bin/env bash
# Installs older .NET runtimes, for the tests that collect from them, into the folder $1.
set -euo pipefail

for version in 3.1 6 8 9; do
    prefix=$1/dotnet$version
    if [[ -x $prefix/lib/dotnet/dotnet ]]; then
        continue
    fi
    if ! command -v micromamba >/dev/null; then
        echo "there is no micromamba here, so the tests on older .NET runtimes will be skipped"
        exit 0
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge --override-channels "dotnet-runtime=$version"
done
