# Has each test binary log the files that it opens and stats, as it does for Go's own cache.
# For another architecture, Go may have its own way to start them.
case "$1: $* $GOFLAGS ${GOARCH:+-exec }" in
*-exec[=\ ]* | *-toolexec[=\ ]* | *" -c "* | *" -o"[=\ ]*) ;;
test:*) shift; exec "$real" test -exec "'$shims/logging'" "$@" ;;
# The runner lists packages for itself, and has no use for the commit that Go would ask git for.
list:*" -e "*) shift; exec "$real" list -buildvcs=false "$@" ;;
build:*" ./... "* | list:* | vet:* | env:* | version:* | mod:* | fmt:* | tool:*" cover "*) exec "$real" "$@" ;;
esac
: >"$results/unobserved"
exec "$real" "$@"
