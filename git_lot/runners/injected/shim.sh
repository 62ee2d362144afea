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
# The last line ends the copying, even if a process that a test left behind holds the pipe open.
# $divert is a sed script that may take lines out.
divert=
recorded() {
    {
        GIT_LOT_INSIDE=1 "$@" 2>&1
        echo $? >"$record.status"
        printf '\nend of run %s\n' $$
    } | LC_ALL=C sed -n -e "/^end of run $$\$/q" ${divert:+-e "$divert"} -e 'w /dev/stdout' | tee "$record.out"
}
# Only the report of a selection counts, so its status must not stop the gate's script.
finish() {
    [ -z "$is_selection" ] || exit 0
    read -r status <"$record.status"
    exit "${status:-1}"
}
