#!/usr/bin/env bash
# Fails if two files define the same struct, union, enum, include guard or constant. Only an unprefixed name in a
# source file is private to it. Run from the top of the tree.
set -euo pipefail

tag='(typedef )?(struct|union|enum) \w+ \{'
constant='#define \w+|    (EP|GCRT|GCHEAP|GCD)_[A-Z0-9_]+( = |,( */\*.*)?$|$)'

{
    grep -rE --include='*.[ch]' "^$tag" eventpipe runtime gcdump tools/gcdump
    grep -rE --include='*.h' "^($constant)" eventpipe runtime gcdump tools/gcdump
} | sed -E 's/:(typedef )?(struct|union|enum|#define)? +(\w+).*/ \3/' | sort -u | awk '
    {
        places[$2] = places[$2] " " $1
        count[$2]++
        if ($1 ~ /\.h$/ || $2 ~ /^(ep|gcrt|gcheap|gcd)_/)
            is_shared[$2] = 1
    }
    END {
        for (name in is_shared)
            if (count[name] > 1) {
                printf "%s is defined more than once:%s\n", name, places[name]
                failed = 1
            }
        exit failed
    }'
