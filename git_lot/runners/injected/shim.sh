# Leave PATH first: a version manager's own shim may search it, and would come back here.
rest=:$PATH:
while case $rest in *":$shims:"*) ;; *) false ;; esac; do
    rest=${rest%%":$shims:"*}:${rest#*":$shims:"}
done
rest=${rest#:}
PATH=${rest%:}
real=${real:-${0##*/}}

# A run leaves its directory in $record.cwd, its output in $record.out and its status in $record.status.
record() {
    record=$(mktemp "$results/${0##*/}-XXXXXXXX") || exit
    pwd -P >"$record.cwd"
}
# sed holds lines back, so a run that $is_followed is also copied to $record.live. Nothing waits for that copy.
is_followed=
copy_at_once() {
    { tee ${is_followed:+"$record.live"} <&3 2>/dev/null & } 3<&0
}
# The last line ends the copying, even if a process that a test left behind holds the pipe open.
# $divert is a sed script that may take lines out.
divert=
recorded() {
    {
        GIT_LOT_INSIDE=1 "$@" 2>&1
        echo $? >"$record.status"
        printf '\nend of run %s\n' $$
    } | copy_at_once | LC_ALL=C sed -n -e "/^end of run $$\$/q" ${divert:+-e "$divert"} -e 'w /dev/stdout' | tee "$record.out"
}
# Only the report of a selection counts, so its status must not stop the gate's script.
# $1 is the status that the program has for failed tests. The awk script $2 exits 0 if it says nothing else.
finish() {
    [ -z "$is_selection" ] || exit 0
    read -r status <"$record.status"
    if [ -n "$ignores_failures" ] && [ "$status" = "$1" ]; then
        LC_ALL=C awk '{ gsub(/\033(\[[0-9;]*[A-Za-z]|\(B)/, "") }'"$2" "$record.out" && exit 0
    fi
    exit "${status:-1}"
}
