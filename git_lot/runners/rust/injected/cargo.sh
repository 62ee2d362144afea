subcommand=
for word; do
    case $subcommand:$word in
    *:--no-run | *:--list) exec "$real" "$@" ;;
    :test | :t) subcommand=test ;;
    :[+-]* | :always | :never | :auto | :*=*) ;;
    :*) break ;;
    esac
done
[ -n "$subcommand" ] && [ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"

# cargo's messages say what it built. They go to a file of their own, unless the command asks for them.
format=--message-format=json-render-diagnostics
hide=d
case " $* " in
*" --message-format"[=\ ]json*) format= hide= ;;
esac

# A harness of the project's own would run its tests in a listing. The empty record makes that incomplete.
case "$own_harnesses: $* " in
tested:* | other:*" --all-targets "* | other:*" --bench"* | other:*" --example"*)
    record
    : >"$record.out"
    echo 0 >"$record.status"
    exit 0
    ;;
esac

separator=--
for word; do [ "$word" != -- ] || separator=; done

# Drops what changes the format of the output, and leaves it to $go_on whether a failed target is the last.
run_tests() {
    place=before
    for word; do
        shift
        case $place:$word in
        *:-q | *:--quiet | *:-v | *:-vv | *:--verbose | *:--no-fail-fast) ;;
        *:--nocapture | *:--no-capture | *:--show-output | *:--format=terse) ;;
        before:test | before:t) place=after; set -- "$@" test $go_on $format $targets ;;
        after:--all-targets | after:--tests) [ -n "$targets" ] || set -- "$@" "$word" ;;
        after:--message-format=*) [ -n "$format" ] || set -- "$@" "$word" ;;
        after:--message-format) [ -n "$format" ] && place=format || set -- "$@" "$word" ;;
        format:*) place=after ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    [ -z "$filters$listing" ] || set -- "$@" $separator $filters $listing
    record
    divert='1,/^{"reason":"build-finished"/{
        /^{"reason":"/{
            w '$record'.built
            '$hide'
        }
    }'
    recorded "$real" "$@"
}
is_followed=yes
export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false RUST_TEST_NOCAPTURE=0
run_selection '^running [0-9]' "$@"
# Each target that cargo blames has summed up failed tests, and cargo names no other cause.
finish 101 '
    /^running [0-9]+ tests?$/ { depth++ }
    /^test result: / && depth && !--depth && /FAILED/ { has_failed = 1 }
    depth || /^error: [0-9]+ targets? failed/ { next }
    /^error: (doc)?test failed/ && has_failed { has_failed = 0; count++; next }
    /^error|^Caused by:/ { has_other = 1 }
    END { exit has_other || depth || !count }'
