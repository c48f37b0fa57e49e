#!/usr/bin/env bash
# Fails if some of the objects that are named use each other's symbols in a circle, and lists those.
set -euo pipefail

nm --print-file-name --extern-only "$@" | awk '
    {
        object = substr($1, 1, index($1, ":") - 1)
        if ($(NF - 1) == "U")
            uses[object, $NF] = 1
        else
            home[$NF] = object
    }
    END {
        for (use in uses) {
            split(use, pair, SUBSEP)
            if (pair[2] in home)
                print pair[1], home[pair[2]]
        }
    }' | tsort > /dev/null
