#!/bin/sh
# 2,000 processes of about a millisecond each, as in a configure script.
round=0
while [ "$round" -lt 500 ]; do
    basename "$0"
    cat "$0"
    expr "$round" : '.*'
    wc -l "$0"
    round=$((round + 1))
done
