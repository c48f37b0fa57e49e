#!/usr/bin/env bash
# Packs static builds as a .NET tool: a package for each platform, and the package "gcdump" that points to them.
# Usage: make-nupkg.sh VERSION OUTPUT_FOLDER RID=BINARY...
set -euo pipefail
umask 022

version=$1 output=$(realpath -m "$2")
shift 2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$output"

# pack ID TYPE RID SETTINGS: zips the folder $work/ID, with the content of the tool's settings.
pack() {
    local tree=$work/$1
    mkdir -p "$tree/tools/any/$3"
    echo "<DotNetCliTool Version=\"2\">$4</DotNetCliTool>" >"$tree/tools/any/$3/DotnetToolSettings.xml"
    cp LICENSE "$tree"
    cat >"$tree/$1.nuspec" <<NUSPEC
<?xml version="1.0" encoding="utf-8"?>
<package xmlns="http://schemas.microsoft.com/packaging/2012/06/nuspec.xsd">
  <metadata>
    <id>$1</id>
    <version>$version</version>
    <authors>The gcdump authors</authors>
    <license type="file">LICENSE</license>
    <description>Takes heap dumps of .NET processes on Linux, and names the leak.</description>
    <packageTypes><packageType name="$2" /></packageTypes>
  </metadata>
</package>
NUSPEC
    rm -f "$output/$1.$version.nupkg"
    (cd "$tree" && zip --quiet --recurse-paths --no-dir-entries -X "$output/$1.$version.nupkg" .)
}

platforms=
for build; do
    rid=${build%%=*}
    install -D "${build#*=}" "$work/gcdump.$rid/tools/any/$rid/gcdump"
    pack "gcdump.$rid" DotnetToolRidPackage "$rid" \
        '<Commands><Command Name="gcdump" EntryPoint="gcdump" Runner="executable" /></Commands>'
    platforms+="<RuntimeIdentifierPackage RuntimeIdentifier=\"$rid\" Id=\"gcdump.$rid\" />"
done
pack gcdump DotnetTool any \
    "<Commands><Command Name=\"gcdump\" /></Commands><RuntimeIdentifierPackages>$platforms</RuntimeIdentifierPackages>"
