#!/usr/bin/env bash
# Fails if a file includes a header from a folder that is not below its own. Run from the top of the tree.
set -euo pipefail

# From the ground up: a folder may include only those before it. runtime/ and gcdump/ are the two halves, and
# never include each other. A host has the public header and the primitives alone.
layers=(
    eventpipe/{base,events,ipc,nettrace,server}
    runtime/{include,sized_struct.h,code,dump} runtime
    runtime/hosts/{builtin,mono}
    gcdump/{base,heap,process}
    gcdump/sources/{gcdump_file,unpack,coreclr/address_space.h,assemblies,trace,coreclr,core,live,malloc,coreclr/values,coreclr/heap,nativeaot} gcdump/sources
    gcdump/analysis/{runtimes,sites,dominators,paths,memory/breakdown.h,async,compare,values,leaks,memory,fleet}
    gcdump/{collect,watch}
    gcdump/report/table gcdump/report gcdump/report/{events,query,export,html}
    gcdump/{gcdump.h,api}
    tools/gcdump tools/gcdump/commands
)

grep -rnE --include='*.[ch]' '^#include "[a-z]+/' eventpipe runtime gcdump tools/gcdump | awk -F '[:"]' -v list="${layers[*]}" '
    function layer_of(path) {
        if (!(path in rank))
            sub("/[^/]*$", "", path)
        return path
    }
    function refuse(reason) {
        printf "%s:%s: includes %s, %s\n", $1, $2, $4, reason
        failed = 1
    }
    BEGIN {
        for (count = split(list, names, " "); count > 0; count--)
            rank[names[count]] = count
    }
    {
        from = layer_of($1)
        to = layer_of($4)
        if (!(from in rank) || !(to in rank))
            refuse("but one of the two folders is not listed in tools/check-layers.sh")
        else if (rank[to] > rank[from])
            refuse("from a higher layer")
        else if (from !~ /^runtime/ && to ~ /^runtime/)
            refuse("from the half that runs in the target")
        else if (from ~ /^gcdump\/(analysis|report)/ && to ~ /^gcdump\/sources\/coreclr/)
            refuse("but what is read of a runtime reaches it through the heap")
        else if (from ~ /^runtime\/hosts/ && to != from && to !~ /^eventpipe\/base$|sized_struct/)
            refuse("which is not for hosts")
    }
    END { exit failed }'
