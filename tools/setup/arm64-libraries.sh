#!/usr/bin/env bash
# Unpacks the arm64 libraries of a cross build into the folder $1/arm64-sysroot. It does nothing unless
# ARM64_PACKAGES lists them, as tools/setup.sh does for the goals that build for arm64.
set -euo pipefail
# shellcheck source=tools/setup/fetch.bash
source "$(dirname "$0")/fetch.bash"

root=$tools/arm64-sysroot
[[ ${ARM64_PACKAGES:-} && $ARM64_PACKAGES != "$(cat "$root/packages" 2>/dev/null)" ]] || exit 0
read -ra packages <<<"$ARM64_PACKAGES"

echo "unpacking the libraries for arm64"
new_root "$work/root"
with_dependencies arm64 "${packages[@]}" | unpack_packages arm64 "$work/root"
# A link such as libz.so -> /lib/aarch64-linux-gnu/libz.so.1 must stay within the folder.
find "$work/root" -type l -lname '/*' | while read -r link; do
    ln -sfnr "$work/root$(readlink "$link")" "$link"
done
echo "$ARM64_PACKAGES" >"$work/root/packages"
rm -rf "$root"
mv "$work/root" "$root"
