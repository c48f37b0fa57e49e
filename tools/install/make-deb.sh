#!/usr/bin/env bash
# Packs an installed tree as a Debian package that depends on the libraries which its programs link.
# Usage: make-deb.sh TREE VERSION OUTPUT_FOLDER
set -euo pipefail
umask 022

tree=$(realpath "$1") version=$2 output=$3
architecture=$(dpkg --print-architecture)

install -D -m 644 LICENSE "$tree/usr/share/doc/gcdump/copyright"
install -m 644 README.md "$tree/usr/share/doc/gcdump/"
install -D -m 644 -t "$tree/usr/share/doc/gcdump/docs" docs/*
gzip -9nf "$tree/usr/share/man/man1/gcdump.1"
mapfile -t binaries < <(find "$tree/usr/bin" "$tree/usr/lib" -type f \( -name gcdump -o -name '*.so*' \))
strip --strip-unneeded "${binaries[@]}"

# dpkg-shlibdeps wants a source package's folder, and takes what lies beside DEBIAN/ as the package's own.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/debian" "$tree/DEBIAN"
touch "$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O "${binaries[@]}")

echo 'activate-noawait ldconfig' >"$tree/DEBIAN/triggers"
cat >"$tree/DEBIAN/control" <<CONTROL
Package: gcdump
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-The gcdump project}
Installed-Size: $(du -sk "$tree/usr" | cut -f 1)
Depends: ${depends#shlibs:Depends=}
Section: devel
Priority: optional
Description: find out what is on a garbage-collected heap, and why
 Takes heap dumps of .NET and Mono, says whether each is whole, and names the
 leak. Includes the module for Mono, and the libraries and headers with which
 a program reads dumps or another runtime becomes dumpable.
CONTROL
chmod 755 "$tree" "$tree/DEBIAN"
dpkg-deb --root-owner-group --build "$tree" "$output/gcdump_${version}_$architecture.deb"
