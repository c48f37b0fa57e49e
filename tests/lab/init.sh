#!/busybox sh
# shellcheck shell=sh
# The first process of an emulated machine. It mounts the disks, and then runs each request that bin/node names on
# the console.
set -e
if [ "${1:-}" != serve ]; then
    /busybox mkdir /bin
    /busybox --install -s /bin
    mount -t devtmpfs dev /dev
    mount -t sysfs sys /sys
    while read -r module; do insmod "/modules/$module.ko"; done </modules/order
    for disk in /sys/block/vd*; do
        name=$(cat "$disk/serial")
        ln -s "${disk##*/}" "/dev/disk-$name"
    done
    mount -t ext4 -o ro /dev/disk-root /root
    cd /root
    for disk in /dev/disk-opt /dev/disk-dotnet-*; do
        mount -t ext4 -o ro "$disk" "$(echo "${disk#/dev/disk-}" | tr - /)"
    done
    mount -t ext4 /dev/disk-data data
    mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 share share
    mount -t proc proc proc
    mount -t tmpfs tmp tmp
    mount -t tmpfs run run
    mount --move /sys sys
    mount --move /dev dev
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mkdir dev/shm sys/fs/cgroup/kubepods
    mount -t tmpfs shm dev/shm
    ln -s /proc/self/fd dev/fd
    echo +memory +cpu >sys/fs/cgroup/cgroup.subtree_control
    echo +memory +cpu >sys/fs/cgroup/kubepods/cgroup.subtree_control
    echo 1 >proc/sys/kernel/yama/ptrace_scope
    cp /init run/init
    exec switch_root . /bin/sh /run/init serve
fi

set +e
export PATH=/usr/bin:/usr/sbin:/opt DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_ROLL_FORWARD=Major
stty -echo
cd /share || exit
: >.requests/ready
while read -r name; do
    request=/share/.requests/$name
    # Standard output is a pipe, as under `kubectl exec`.
    {
        { sh "$request/command" <"$request/in" 2>"$request/err"; echo $? >"$request/status"; } | cat >"$request/out"
        : >"$request/done"
    } &
done
