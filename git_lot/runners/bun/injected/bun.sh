[ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"
if [ "$1" != test ]; then
    # It may run a script that calls `bun test`.
    real=$(command -v "$real") || exit 127
    PATH=$shims:$PATH exec "$real" "$@"
fi
shift

# Leave out the options that would end the run early or replace our report.
own_report= option=
for word; do
    shift
    case $option$word in
    -h | --help) is_run=no ;;
    --reporter | --reporter-outfile) option=$word= && continue ;;
    --reporter-outfile=*) own_report=${word#--reporter-outfile=} option= && continue ;;
    --reporter=* | --bail | --bail=*) option= && continue ;;
    esac
    set -- "$@" "$word"
done
[ "$is_run" != no ] || exec "$real" test "$@"

record
recorded "$real" test --reporter=junit --reporter-outfile="$record.xml" "$@"
[ -z "$own_report" ] || cp "$record.xml" "$own_report"
finish
