# Turns a process's settings into a container's, as the OCI's config.json. See bin/pod.
def mount($place; $type; $options): {destination: $place, type: $type, source: $type, options: $options};
def bind($place; $source; $access): {destination: $place, type: "bind", source: $source, options: ["rbind", $access]};

{
    ociVersion: "1.0.2",
    hostname: $pod,
    process: .,
    root: {path: "root", readonly: ($tmp != "overlay")},
    mounts: [
        mount("/proc"; "proc"; []),
        mount("/dev"; "tmpfs"; ["nosuid", "mode=755", "size=64M"]),
        mount("/dev/shm"; "tmpfs"; ["nosuid", "noexec", "nodev", "mode=1777", "size=64M"]),
        mount("/sys"; "sysfs"; ["ro"]),
        mount("/sys/fs/cgroup"; "cgroup"; ["ro"]),
        bind("/opt"; "/opt"; "ro"),
        bind("/dotnet"; "/dotnet"; "ro"),
        if $tmp == "overlay" then empty else bind("/tmp"; "/run/pods/\($pod)/tmp"; "rw") end,
        if $disk then bind("/data"; "/data/\($pod)"; "rw") else empty end
    ],
    linux: {
        cgroupsPath: "/kubepods/\($pod)/\($name)",
        resources: {unified: {"memory.max": $memory, "memory.oom.group": "1"}},
        namespaces: [
            {type: "pid"} + if $pids == "" then {} else {path: $pids} end,
            {type: ("network", "ipc", "uts", "mount", "cgroup")}
        ]
    }
}
