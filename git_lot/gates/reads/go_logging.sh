#!/bin/sh
# Starts a Go test binary. Its log holds relative paths, so the directory is noted beside it.
log=$(mktemp "${0%/shims/*}/results/go-XXXXXXXX") || exit
pwd -P >"$log.cwd"
program=$1
shift
exec "$program" "-test.testlogfile=$log" "$@"
