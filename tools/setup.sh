#!/usr/bin/env bash
# Installs what is missing for the given make goals, on Debian or Ubuntu. With no goal: what it takes
# to build everything and run the tests. The goal "ci" adds every tool that a test could skip without.
set -euo pipefail
cd "$(dirname "$0")/.."

DOTNET_TOOLS_VERSION=10.0.750501
tools=${GCDUMP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gcdump-test-tools}

# "command:package" is met by that command from any source. "a|b" takes the first that apt knows.
libraries=(libc6-dev libjemalloc-dev 'libmsgpack-c-dev|libmsgpack-dev' libarchive-dev zlib1g-dev libelf-dev libsqlite3-dev
    libxxhash-dev libjansson-dev libzstd-dev liblz4-dev liblzma-dev nettle-dev)
build=(cc:gcc pkg-config:pkg-config "${libraries[@]}" libcmocka-dev)
mono=(mono:mono-runtime mcs:mono-mcs libmono-2.0-dev)
static=(libbz2-dev libacl1-dev)
cross=(aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
lab=("${static[@]}" "${cross[@]}" qemu-system-x86_64:qemu-system-x86 qemu-system-aarch64:qemu-system-arm cpio:cpio
    xz:xz-utils e2fsprogs jq:jq)
tests=(gcore:gdb dpkg-shlibdeps:dpkg-dev musl-gcc:musl-tools c++:g++ jq:jq git:git zstd:zstd xz:xz-utils lz4:lz4
    zip:zip groff:groff-base cmark-gfm:cmark-gfm)
optional=('chromium:chromium|chromium-browser' firefox-esr:firefox-esr fonts-dejavu-core 'perf:linux-perf|linux-tools-generic')
node=(node:nodejs npm:npm)
linters=(clang-format:clang-format clang-tidy:clang-tidy shellcheck:shellcheck)
fuzzing=(clang:clang libclang-rt-dev)

have() {
    command -v "$1" >/dev/null
}

is_installed() {
    [[ $1 == *:* ]] && { have "${1%%:*}"; return; }
    local package
    for package in ${1//|/ }; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] && return
    done
    return 1
}

package_for() {
    local choices=${1#*:} package
    for package in ${choices//|/ }; do
        [[ $(apt-cache show "$package" 2>/dev/null) ]] && break
    done
    echo "$package"
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
    local need missing=() packages=()
    for need in "$@"; do
        is_installed "$need" || missing+=("$need")
    done
    ((${#missing[@]})) || return 0
    if ! have apt-get || { ((EUID != 0)) && ! have sudo; }; then
        echo "setup needs apt-get, and root or sudo. Install these or their equivalents: ${missing[*]#*:}" >&2
        exit 1
    fi
    as_root apt-get update -qq
    for need in "${missing[@]}"; do
        packages+=("$(package_for "$need")")
    done
    echo "installing ${packages[*]}"
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}" >/dev/null
}

install_dotnet_tools() {
    if [[ ! $(dotnet --list-sdks 2>/dev/null) ]]; then
        echo "there is no .NET SDK here, so the tests against the stock tools will be skipped"
        return
    fi
    local tool
    for tool in dotnet-gcdump dotnet-trace dotnet-stack; do
        [[ -d $tools/bin/.store/$tool/$DOTNET_TOOLS_VERSION ]] ||
            dotnet tool update "$tool" --version "$DOTNET_TOOLS_VERSION" --allow-downgrade --tool-path "$tools/bin"
    done
}

install_arm64_libraries() {
    local need packages=()
    for need in "${libraries[@]}" "${static[@]}"; do
        packages+=("$(package_for "$need")")
    done
    ARM64_PACKAGES=${packages[*]} tools/setup/arm64-libraries.sh "$tools"
}

needs=("${build[@]}")
scripts=()
wants_arm64=false
wants_dotnet_tools=false
for goal in "${@:-test}"; do
    case $goal in
    demo) ;;
    deb) needs+=("${mono[@]}" dpkg-shlibdeps:dpkg-dev) ;;
    static) needs+=("${static[@]}") ;;
    static-arm64) needs+=("${cross[@]}") wants_arm64=true ;;
    nupkg) needs+=("${static[@]}" "${cross[@]}" zip:zip) wants_arm64=true ;;
    lab-*)
        needs+=("${lab[@]}") scripts+=(tools/setup/lab.sh) wants_arm64=true wants_dotnet_tools=true
        export WHOLE_LAB=1
        ;;
    fuzz) needs+=("${fuzzing[@]}") ;;
    lint) needs+=("${mono[@]}" "${linters[@]}" "${node[@]}") scripts+=(tools/setup/npm.sh) ;;
    bench) needs+=("${mono[@]}" libmono-profiler curl:curl) scripts+=(tools/setup/dotnet-dump.sh) wants_dotnet_tools=true ;;
    test) needs+=("${mono[@]}" "${static[@]}" "${tests[@]}") scripts+=(tools/setup/*.sh) wants_dotnet_tools=true ;;
    ci) needs+=("${fuzzing[@]}" "${optional[@]}" "${node[@]}" "${lab[@]}") wants_arm64=true ;;
    *) needs+=("${mono[@]}") ;;
    esac
done

install_packages "${needs[@]}"
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1
if $wants_dotnet_tools; then
    install_dotnet_tools
fi
if $wants_arm64; then
    mkdir -p "$tools"
    install_arm64_libraries
fi
for script in "${scripts[@]}"; do
    mkdir -p "$tools"
    "$script" "$tools"
done
