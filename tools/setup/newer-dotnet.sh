#!/usr/bin/env bash
# Installs .NET 11 with ASP.NET Core into the folder $1, laid out like the older runtimes. It is put
# together from the runtime packs on NuGet and the launcher of the installed SDK.
set -euo pipefail

version=11.0.0
root=$1/dotnet${version%%.*}/lib/dotnet
[[ -x $root/dotnet ]] && exit 0
if [[ ! $(dotnet --list-sdks 2>/dev/null) ]]; then
    echo "there is no .NET SDK here, so the tests on .NET $version will be skipped"
    exit 0
fi

platform=linux-$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
frameworks=(Microsoft.NETCore.App Microsoft.AspNetCore.App)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat >"$work/packs.csproj" <<PROJECT
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net\$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup>
  <ItemGroup>$(printf "<PackageDownload Include=\"%s.Runtime.$platform\" Version=\"[$version]\" />" "${frameworks[@]}")</ItemGroup>
</Project>
PROJECT
dotnet restore "$work/packs.csproj" --packages "$work/packs" --disable-build-servers -p:NuGetAudit=false -v quiet

rm -rf "$root"
for framework in "${frameworks[@]}"; do
    pack=$work/packs/${framework,,}.runtime.$platform/$version/runtimes/$platform
    mkdir -p "$root/shared/$framework/$version"
    find "$pack" -type f -exec cp -t "$root/shared/$framework/$version" {} +
done
core=$root/shared/Microsoft.NETCore.App/$version
chmod +x "$core/createdump"
install -D "$core/libhostfxr.so" "$root/host/fxr/$version/libhostfxr.so"
# Last, since it marks the installation as whole.
cp "$(readlink -f "$(command -v dotnet)")" "$root/dotnet"
