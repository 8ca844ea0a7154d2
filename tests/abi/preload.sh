#!/bin/bash
# preload.sh LIBRARY PROGRAM [ARG...]: runs a program on the device, on loopback.
export LD_PRELOAD=$1 ANYVERBS_INTERFACE=lo
export ASAN_OPTIONS=verify_asan_link_order=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
exec "${@:2}"
