#!/usr/bin/env bash
# Installs .NET's builds for musl into the folder $1, as dotnet8-musl and so on, laid out like the other runtimes.
set -euo pipefail
# shellcheck source=tools/setup/fetch.bash
source "$(dirname "$0")/fetch.bash"

for version in 8.0.34 10.0.12 11.0.0; do
    root=$tools/dotnet${version%%.*}-musl/lib/dotnet
    [[ -x $root/dotnet ]] && continue
    needs_sdk ".NET for musl"
    if [[ $(uname -m) != x86_64 ]] || ! command -v musl-gcc >/dev/null; then
        echo "there is no musl-gcc for x86-64 here, so the tests on .NET for musl will be skipped"
        exit 0
    fi
    unpack_runtime "$root" linux-musl-x64 "$version" Microsoft.NETCore.App
    # The C++ libraries lie beside the runtime, where createdump looks too. They ask for glibc's loader by name, so
    # the library that supplies what they lack takes that name.
    core=shared/Microsoft.NETCore.App/$version
    cp "$(cc -print-file-name=libstdc++.so.6)" "$(cc -print-file-name=libgcc_s.so.1)" "$root/$core"
    musl-gcc -O2 -D_GNU_SOURCE -shared -fPIC "$(dirname "$0")/../../tests/lab/programs/glibc_symbols.c" \
        -o "$root/$core/ld-linux-x86-64.so.2"
    build_launcher "$root" "$version" musl-gcc "-Wl,-rpath,\$ORIGIN/$core"
done
