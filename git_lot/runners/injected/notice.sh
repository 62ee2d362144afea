# Notes that a program started; reads/noticing.py gives the format, and sets $notes and $found.
# node notes that itself, by a preload, since its children may not be found through PATH.
command -v "$real" >/dev/null || real=$found
preload="--require \"$notes/notice.cjs\""
# The preload is taken out, to go first or, under node's permission model, to stay out.
case $NODE_OPTIONS in *"$preload"*) NODE_OPTIONS=${NODE_OPTIONS%%"$preload"*}${NODE_OPTIONS#*"$preload"} ;; esac
[ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"
case "${0##*/} $* $NODE_OPTIONS" in
node*-permission*) ;;
node*) export NODE_OPTIONS="$preload${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
*) { pwd -P && printf '%s\0' "${0##*/}" "$@" && printf '\036'; } 2>/dev/null >>"$notes/$$.started" ;;
esac
# No hook of ours marks the processes that the tests of these start.
case ${0##*/} in mvn | gradle | bats) export GIT_LOT_INSIDE=1 ;; esac
exec "$real" "$@"
