# Functions that download, for the scripts beside this file. Their first argument is the folder of tools.
# shellcheck shell=bash

# shellcheck disable=SC2034 # Theirs to use.
tools=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1

# needs_sdk WHAT: ends the script if there is no .NET SDK.
needs_sdk() {
    [[ $(dotnet --list-sdks 2>/dev/null) ]] && return
    echo "there is no .NET SDK here, so the tests on $1 will be skipped"
    exit 0
}

# unpack_runtime ROOT RID VERSION FRAMEWORK...: lays out NuGet's runtime packs as an installation of .NET.
# The packs hold everything but the `dotnet` command.
unpack_runtime() {
    local root=$1 rid=$2 version=$3 framework
    shift 3
    cat >"$work/packs.csproj" <<PROJECT
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup><TargetFramework>net\$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework></PropertyGroup>
  <ItemGroup>$(printf "<PackageDownload Include=\"%s.Runtime.$rid\" Version=\"[$version]\" />" "$@")</ItemGroup>
</Project>
PROJECT
    dotnet restore "$work/packs.csproj" --packages "$work/packs" --disable-build-servers -p:NuGetAudit=false -v quiet
    rm -rf "$root"
    for framework; do
        mkdir -p "$root/shared/$framework/$version"
        find "$work/packs/${framework,,}.runtime.$rid/$version/runtimes/$rid" -type f \
            -exec install -m 644 -t "$root/shared/$framework/$version" {} +
    done
    local core=$root/shared/Microsoft.NETCore.App/$version
    chmod 755 "$core/createdump"
    install -D "$core/libhostfxr.so" "$root/host/fxr/$version/libhostfxr.so"
}

# build_launcher ROOT VERSION COMPILER...: gives such an installation a `dotnet` command for another platform.
build_launcher() {
    "${@:3}" -O2 -DRUNTIME_VERSION="\"$2\"" "$(dirname "${BASH_SOURCE[0]}")/../../tests/lab/programs/dotnet.c" -o "$1/dotnet"
}

# apt_for ARCH PROGRAM ARGUMENT...: runs apt-get or apt-cache as on an empty machine of that architecture, so that
# dpkg need not learn of it. RELEASE names another release of Debian than this machine's.
apt_for() {
    local state=$work/apt-$1${RELEASE:-} mirror
    local options=(-qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::lists=$state/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$state"
        -o "Dir::Cache::archives=$state/archives" -o Debug::NoLocking=true)
    [[ ${RELEASE:-} ]] && options+=(-o "Dir::Etc::sourcelist=$state/sources.list" -o Dir::Etc::sourceparts=-)
    if [[ ! -d $state ]]; then
        mkdir -p "$state"/{lists,archives}/partial
        # shellcheck disable=SC2016 # apt expands it.
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${RELEASE:-} main" >"$state/sources.list"
        apt-get "${options[@]}" update >&2
    fi
    "$2" "${options[@]}" "${@:3}"
}

# with_dependencies ARCH PACKAGE...: prints those packages and all that they need.
with_dependencies() {
    apt_for "$1" apt-get install --simulate --no-install-recommends "${@:2}" | awk '$1 == "Inst" { print $2 }'
}

# unpack_packages ARCH FOLDER: unpacks the packages that standard input lists. None of their scripts runs.
unpack_packages() {
    local downloads package names
    mapfile -t names
    downloads=$(mktemp -d -p "$work")
    (cd "$downloads" && apt_for "$1" apt-get download "${names[@]}")
    mkdir -p "$2"
    for package in "$downloads"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" |
            tar -x -C "$2" --keep-directory-symlink --exclude=./usr/share/{doc,locale,man}
    done
    rm -r "$downloads"
}

# new_root FOLDER: makes the root of a file system in which /bin and its like lead into /usr.
new_root() {
    local folder
    for folder in bin sbin lib lib64; do
        mkdir -p "$1/usr/$folder"
        ln -s "usr/$folder" "$1/$folder"
    done
}
