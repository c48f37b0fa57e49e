#!/usr/bin/env bash
# Builds the kernels and disks of the emulated machines (tests/lab/) in the folder $1/lab, from Debian's packages
# and NuGet's runtime packs. It builds what `make test` uses, and with WHOLE_LAB set, also what the longer goals do.
set -euo pipefail
# shellcheck source=tools/setup/fetch.bash
source "$(dirname "$0")/fetch.bash"
PATH=$PATH:/usr/sbin:/sbin
lab=$tools/lab

# make_disk FOLDER IMAGE
make_disk() {
    chmod -R a+rX "$1"
    mke2fs -q -t ext4 -O ^has_journal -d "$1" "$2.new" "$(($(du -sm --apparent-size "$1" | cut -f1) * 5 / 4 + 16))M" >/dev/null
    mv "$2.new" "$2"
    rm -rf "$1"
}

# add_root ARCH: a shell, a container runtime and the libraries that .NET needs.
add_root() {
    [[ -f $lab/$1/root.img ]] && return
    echo "building the lab's $1 root"
    local root=$work/root
    new_root "$root"
    with_dependencies "$1" busybox-static crun libstdc++6 libssl3 zlib1g | unpack_packages "$1" "$root"
    mkdir -p "$lab/$1" "$root"/{proc,sys,dev,tmp,run,opt,data,share,etc,var/tmp,dotnet/{8,9,10,11}}
    printf '%s\n' root:x:0:0::/:/bin/sh app:x:1654:1654::/:/bin/sh >"$root/etc/passwd"
    local command
    for command in awk cat chmod chown cmp cp cut date dd df dmesg du echo env false find grep gzip head id kill ln ls \
        mkdir mkfifo mktemp mount mv pidof ps readlink rm rmdir sed seq sh sleep sort stat stty sync tail tar tee test \
        time timeout touch tr true umount uname usleep wc xargs; do
        ln -s busybox "$root/usr/bin/$command"
    done
    cp "$root/usr/bin/busybox" "$lab/$1"
    make_disk "$root" "$lab/$1/root.img"
}

# add_module NAME: copies a module to $kernel/modules, and lists it after those that it needs.
add_module() {
    local file needed copy=$kernel/modules/$1.ko
    file=$(find "$work/kernel" -name "$1.ko" -o -name "$1.ko.xz")
    [[ $file && ! -f $copy ]] || return 0 # One that is missing is built in.
    xz --decompress --stdout --force "$file" >"$copy"
    for needed in $(grep -aPo '(?<=\0depends=)[^\0]*' "$copy" | tr , ' '); do
        add_module "$needed"
    done
    echo "$1" >>"$kernel/modules/order"
}

# add_kernel ARCH FLAVOUR: the kernel for which Debian's package linux-image-FLAVOUR stands.
add_kernel() {
    local kernel=$lab/$1/kernel-$2 module
    [[ -f $kernel/vmlinuz ]] && return
    echo "building the lab's $2 kernel"
    with_dependencies "$1" "linux-image-$2" | grep '^linux-image-[0-9]' | unpack_packages "$1" "$work/kernel"
    rm -rf "$kernel"
    mkdir -p "$kernel/modules"
    for module in virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 overlay; do
        add_module "$module"
    done
    cp "$work"/kernel/boot/vmlinuz-* "$kernel/vmlinuz"
    rm -rf "$work/kernel"
}

# add_runtimes ARCH RID COMPILER VERSION...
add_runtimes() {
    local version image
    for version in "${@:4}"; do
        image=$lab/$1/dotnet-${version%%.*}.img
        [[ -f $image ]] && continue
        echo "building the lab's .NET $version for $1"
        unpack_runtime "$work/dotnet" "$2" "$version" Microsoft.NETCore.App
        build_launcher "$work/dotnet" "$version" "$3"
        make_disk "$work/dotnet" "$image"
    done
}

needs_sdk "emulated machines"
for program in qemu-system-x86_64 qemu-system-aarch64 x86_64-linux-gnu-gcc aarch64-linux-gnu-gcc mke2fs cpio xz; do
    if ! command -v "$program" >/dev/null || ! grep -qsx ID=debian /etc/os-release; then
        echo "this is not Debian with qemu and a cross compiler, so the tests on emulated machines will be skipped"
        exit 0
    fi
done

for arch in amd64 arm64; do
    add_root $arch
    add_kernel $arch $arch
done
add_runtimes amd64 linux-x64 x86_64-linux-gnu-gcc 8.0.31 10.0.12 ${WHOLE_LAB:+11.0.0}
add_runtimes arm64 linux-arm64 aarch64-linux-gnu-gcc 10.0.12 ${WHOLE_LAB:+8.0.31 9.0.20 11.0.0}
if [[ ${WHOLE_LAB:-} ]]; then
    RELEASE=trixie add_kernel arm64 arm64-16k
fi
