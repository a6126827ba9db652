#!/bin/bash
# Fills and reads an associative array, with subshells, a pipeline and a trap on the way.
declare -A table
trap 'echo "caught a signal"' USR1
for ((i = 0; i < 200000; i++)); do
    table[key$((i * 7919))]=$i
done
kill -USR1 $$
sum=0
for key in "${!table[@]}"; do
    ((sum += table[$key]))
done
echo "$sum $(echo "${#table[@]}" | tr 0 o)"
