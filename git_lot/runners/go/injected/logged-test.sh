#!/bin/sh
# Starts a Go test binary. Its log holds relative paths, so the directory is noted beside it.
results=${0%/shims/*}/results salt=$1 program=$2
shift 2
if [ -f "$results/failfast" ]; then
    [ ! -f "$results/../../stop" ] || exec echo "not run, since the run was stopped"
    set -- -test.failfast "$@"
fi
log=$(mktemp "$results/go-XXXXXXXX") || exit
pwd -P >"$log.cwd"
if [ "$salt" != none ]; then
    export GOFLAGS=-count=1
    # Go keeps a result only if it finds the log here.
    grep -qxF "$PWD" "$results/inexact" || ln -s "$log" "${program%/*}/testlog.txt"
fi
exec "$program" "-test.testlogfile=$log" "$@"
