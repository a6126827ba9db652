#!/bin/sh
# Most of the CPU time goes to processes that live for about a millisecond. Prints the shell's
# times before and after the one long job.
i=0
while [ $i -lt 500 ]; do
    ls / >/dev/null
    i=$((i + 1))
done
times
awk 'BEGIN { for (i = 0; i < 2500000; i++) sum += i }'
times
