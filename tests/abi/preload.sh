#!/bin/bash
# preload.sh LIBRARY PROGRAM [ARG...]: runs a program on the device, on loopback.

# If the library was built with a sanitizer, its runtime must come before all else.
runtime=$(ldd "$1" | awk '$1 ~ /^lib[at]san\./ { print $3 }')
export LD_PRELOAD=${runtime:+$runtime:}$1 ANYVERBS_INTERFACE=lo
exec "${@:2}"
