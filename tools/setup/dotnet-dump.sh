#!/usr/bin/env bash
# Installs dotnet-dump, against which the tests check what is read from a core, into the folder $1.
set -euo pipefail

version=10.0.750501

if [[ -d $1/bin/.store/dotnet-dump/$version ]]; then
    exit 0
fi
if [[ ! $(dotnet --list-sdks 2>/dev/null) ]]; then
    echo "there is no .NET SDK here, so the tests against dotnet-dump will be skipped"
    exit 0
fi
DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 \
    dotnet tool update dotnet-dump --version "$version" --allow-downgrade --tool-path "$1/bin"
