#!/usr/bin/env bash
# Installs the .NET 8 runtime, for the tests that collect from it, into the folder $1.
# The tests use any other version that lies beside it: dotnet3.1, dotnet6, dotnet9.
set -euo pipefail

prefix=$1/dotnet8
if [[ -x $prefix/lib/dotnet/dotnet ]]; then
    exit 0
fi
if ! command -v micromamba >/dev/null; then
    echo "there is no micromamba here, so the tests on .NET 8 will be skipped"
    exit 0
fi
rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge --override-channels 'dotnet-runtime=8'
