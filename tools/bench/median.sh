# shellcheck shell=bash

# Of the numbers on standard input, one a line.
median_of_input() {
    sort -g | awk '{ value[NR] = $1 } END { print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}
