#!/usr/bin/env bash
# Boots an emulated machine, runs COMMAND on this one, and ends the machine when COMMAND ends.
# Usage: machine.sh [--or-without] [--with PATH]... amd64|arm64|arm64-16k COMMAND...
#
# COMMAND finds `node`, `pod` and `kubectl` (bin/) on its PATH, which reach into the machine. That has Debian's kernel,
# cgroups of version 2, Yama at 1, busybox and crun, and no network. Its files:
#   /opt/gcdump             the static build for its architecture
#   /opt/NAME               each PATH, such as /opt/Heaps for build/dotnet/Heaps
#   /dotnet/MAJOR/dotnet    each runtime that `make setup` has prepared
#   /data                   an empty disk
#   /share                  the folder $LAB_SHARE
# Where something is missing, --or-without runs COMMAND with no machine, and names that thing in LAB_LACKS.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
PATH=$here/bin:$PATH:/usr/sbin:/sbin

is_optional=false
[[ ${1:-} == --or-without ]] && is_optional=true && shift
programs=()
while [[ ${1:-} == --with ]]; do
    programs+=("$2")
    shift 2
done
flavour=${1:-}
build=${GCDUMP_TEST_BUILD:-$here/../../build}
case $flavour in
amd64) qemu=(qemu-system-x86_64 -machine q35 -cpu Nehalem) console=ttyS0 ;;
arm64 | arm64-16k) qemu=(qemu-system-aarch64 -machine virt -cpu neoverse-n1) console=ttyAMA0 build=$build/arm64 ;;
*)
    echo "usage: machine.sh [--or-without] [--with PATH]... amd64|arm64|arm64-16k COMMAND..." >&2
    exit 2
    ;;
esac
shift
parts=${GCDUMP_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/gcdump-test-tools}/lab/${flavour%-*}
kernel=$parts/kernel-$flavour
for needed in "$kernel/vmlinuz" "$build/gcdump-static" "${programs[@]}"; do
    [[ -e $needed ]] && continue
    $is_optional && LAB_MACHINE=none LAB_LACKS=$needed exec "$@"
    echo "there is no $needed; run 'make setup lab-tools'" >&2
    exit 1
done

LAB_MACHINE=$(mktemp -d)
export LAB_MACHINE LAB_SHARE=$LAB_MACHINE/share
emulator=
finish() {
    [[ $emulator ]] && kill "$emulator" 2>/dev/null && wait "$emulator"
    rm -rf "$LAB_MACHINE"
}
trap finish EXIT
mkdir -p "$LAB_SHARE"/.{requests,pods} "$LAB_MACHINE"/{opt,initrd/{dev,sys,root}}
mkfifo "$LAB_MACHINE"/{console.in,silence}
: >"$LAB_MACHINE/console.out"

cp -r "$parts/busybox" "$kernel/modules" "$LAB_MACHINE/initrd"
install "$here/init.sh" "$LAB_MACHINE/initrd/init"
(cd "$LAB_MACHINE/initrd" && find . | cpio --quiet --create --format newc) >"$LAB_MACHINE/initrd.cpio"
cp "$build/gcdump-static" "$LAB_MACHINE/opt/gcdump"
((${#programs[@]} == 0)) || cp -rL "${programs[@]}" "$LAB_MACHINE/opt"
chmod -R a+rX "$LAB_MACHINE/opt"
mke2fs -q -t ext4 -O ^has_journal -d "$LAB_MACHINE/opt" "$LAB_MACHINE/opt.img" 2G >/dev/null
mke2fs -q -t ext4 -O ^has_journal "$LAB_MACHINE/data.img" 8G >/dev/null

# The serial number of a disk says where it is mounted.
add_disk() {
    local name
    name=$(basename "$1" .img)
    qemu+=(-drive "file=$1,format=raw,if=none,id=$name,$2" -device "virtio-blk-pci,drive=$name,serial=$name")
}
for image in "$parts"/*.img "$LAB_MACHINE/opt.img"; do
    add_disk "$image" readonly=on
done
add_disk "$LAB_MACHINE/data.img" cache=unsafe

# The emulator dies with this script, however that ends. It has one processor unless LAB_CPUS says otherwise, since on a busy
# machine two spend most of their time spinning for each other.
setpriv --pdeathsig KILL "${qemu[@]}" -accel tcg,thread=multi -smp "${LAB_CPUS:-1}" -m "${LAB_MEMORY:-3G}" \
    -nodefaults -nic none -display none -no-reboot -serial "pipe:$LAB_MACHINE/console" \
    -virtfs "local,path=$LAB_SHARE,mount_tag=share,security_model=none" \
    -kernel "$kernel/vmlinuz" -initrd "$LAB_MACHINE/initrd.cpio" \
    -append "console=$console loglevel=1 panic=-1 mitigations=off cryptomgr.notests no_timer_check" \
    </dev/null 2>>"$LAB_MACHINE/console.out" &
emulator=$!
export LAB_EMULATOR=$emulator

until [[ -e $LAB_SHARE/.requests/ready ]]; do
    if ! kill -0 "$emulator" 2>/dev/null; then
        echo "the machine did not start: $(<"$LAB_MACHINE/console.out")" >&2
        exit 1
    fi
    sleep 0.1
done
"$@"
