#!/bin/bash
# each.sh PROGRAM...: runs test programs in one boot, and shows the output of those that fail.
# The guest exists to run everything, so a program that skips has failed.
(($#)) || { echo "no programs"; exit 1; }
status=0
for program in "$@"; do
    SECONDS=0
    if "$program" &>"$TMPDIR/output"; then
        echo "passed ${program##*/} in $SECONDS s"
    else
        echo "FAILED ${program##*/} with $? in $SECONDS s"
        cat "$TMPDIR/output"
        status=1
    fi
done
exit $status
