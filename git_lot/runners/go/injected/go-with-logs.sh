# Has each test binary log the files that it opens and stats, as it does for Go's own cache.
# For another architecture, Go may have its own way to start them.
case "$1: $* $GOFLAGS ${GOARCH:+-exec }" in
*-exec[=\ ]* | *-toolexec[=\ ]* | *" -c "* | *" -o"[=\ ]*) ;;
test:*)
    shift
    # The runner's shim turns the cache off, by a flag and by GOFLAGS. Go's key has -failfast and -exec in it.
    salt=none
    if [ "$1 $2" = "-json -count=1" ] && [ -f "$results/salt" ]; then
        salt=$(cat "$results/salt") GOFLAGS=-json
        [ "$3" = -failfast=false ] || : >"$results/failfast"
        shift 3
    fi
    exec "$real" test -exec "'$shims/logging' $salt" "$@" ;;
# The runner lists packages for itself, and has no use for the commit that Go would ask git for.
list:*" -e "*) shift; exec "$real" list -buildvcs=false "$@" ;;
build:*" ./... "* | list:* | vet:* | env:* | version:* | mod:* | fmt:* | tool:*" cover "*) exec "$real" "$@" ;;
esac
: >"$results/unobserved"
exec "$real" "$@"
