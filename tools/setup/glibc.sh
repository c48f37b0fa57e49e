#!/usr/bin/env bash
# Unpacks the glibc of older and newer releases of Debian into the folders $1/glibc-VERSION, for the walk of malloc.
set -euo pipefail
# shellcheck source=tools/setup/fetch.bash
source "$(dirname "$0")/fetch.bash"

if [[ ! -f /etc/debian_version ]] || ! grep -qx ID=debian /etc/os-release; then
    echo "this is not Debian, so the tests on other versions of glibc will be skipped"
    exit 0
fi
for pair in bullseye:2.31 trixie:2.41; do
    [[ -d $tools/glibc-${pair#*:} ]] && continue
    echo "unpacking glibc ${pair#*:}"
    new_root "$work/root"
    RELEASE=${pair%:*} unpack_packages "$(dpkg --print-architecture)" "$work/root" <<<libc6 &&
        mv "$work/root/usr/lib/$(uname -m)-linux-gnu" "$tools/glibc-${pair#*:}" ||
        echo "the mirror has no ${pair%:*}, so the tests on its glibc will be skipped"
    rm -r "$work/root"
done
