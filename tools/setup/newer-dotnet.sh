#!/usr/bin/env bash
# Installs .NET 11 with ASP.NET Core into the folder $1, laid out like the older runtimes. It is put
# together from the runtime packs on NuGet and the launcher of the installed SDK.
set -euo pipefail
# shellcheck source=tools/setup/fetch.bash
source "$(dirname "$0")/fetch.bash"

version=11.0.0
root=$tools/dotnet${version%%.*}/lib/dotnet
[[ -x $root/dotnet ]] && exit 0
needs_sdk ".NET $version"

unpack_runtime "$root" "linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')" "$version" \
    Microsoft.NETCore.App Microsoft.AspNetCore.App
# Last, since it marks the installation as whole.
cp "$(readlink -f "$(command -v dotnet)")" "$root/dotnet"
