subcommand=
for word; do
    case $word in
    --no-run | --help | -h) exec "$real" "$@" ;;
    run | r) subcommand=${subcommand:-run} ;;
    list | archive | show-config | self) subcommand=${subcommand:-other} ;;
    esac
done
[ "$subcommand" = run ] && [ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"

# nextest keeps cargo's messages to itself, so it is given a cargo that copies those of its first build.
watch_build() {
    export CARGO="$record.cargo" GIT_LOT_CARGO="$cargo"
    cat >"$CARGO" <<'END'
#!/bin/sh
case " $* " in
*" --no-run "*) [ -e "${0%.*}.built" ] || {
    "$GIT_LOT_CARGO" "$@" >"${0%.*}.built"
    status=$?
    cat "${0%.*}.built"
    exit $status
} ;;
esac
exec "$GIT_LOT_CARGO" "$@"
END
    chmod +x "$CARGO"
}

# Every test gets a line, and its output comes after the summary. Of a test that passed, only the lines stay
# that show whether it reached its end.
shown="--no-fail-fast --status-level all --final-status-level all --success-output final --failure-output final"
run_tests() {
    place=before
    for word; do
        shift
        case $place:$word in
        value:*) place=$resume ;;
        *:--fail-fast | *:--ff | *:--no-fail-fast | *:--nff | *:--no-capture | *:--nocapture) ;;
        *:--max-fail=* | *:--*status-level=* | *:--*-output=* | *:--color=* | *:--no-output-indent) ;;
        *:--max-fail | *:--*status-level | *:--success-output | *:--failure-output | *:--color)
            resume=$place place=value ;;
        before:run | before:r) place=after; set -- "$@" run $shown $targets $filters ;;
        after:--all-targets | after:--tests) [ -n "$targets" ] || set -- "$@" "$word" ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    record
    watch_build
    divert='/^ *Summary \[/,${
        /^ *[A-Z][A-Z0-9 +\/-]* \[[ 0-9.s]*\] /h
        /^ *[A-Z][A-Z0-9 +\/-]* \[[ 0-9.s]*\] /!{
            x
            /^ *PASS \[/{
                x
                /^ *running 1 test$/!{
                    /^ *test result: /!d
                }
                x
            }
            x
        }
    }'
    recorded "$real" "$@"
}
cargo=${CARGO:-cargo}
export CARGO_TERM_COLOR=never
run_selection '^ *Starting [0-9]' "$@"
# Every test was run, and none passed but for a leak.
finish 100 '
    /^ *Summary \[.*\] [0-9]+ tests? run:/ { has_ended = 1 }
    /^ *(TRY [0-9]+ )?(LEAK-FAIL|LKFAIL|SETUP FAIL) / { has_other = 1 }
    END { exit has_other || !has_ended }'
