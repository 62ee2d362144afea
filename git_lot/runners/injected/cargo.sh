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

# A selection's $targets and $filters are left out where they would clash with the command's own.
separator=--
for word; do
    case $word in
    --) separator= ;;
    --exact) filters= ;;
    --lib | --doc | --test | --test=* | --bin* | --example* | --bench*) targets= ;;
    esac
done

# Drops what changes the format of the output, and goes on past a target that fails.
run_tests() {
    place=before
    for word; do
        shift
        case $place:$word in
        *:-q | *:--quiet | *:-v | *:-vv | *:--verbose | *:--no-fail-fast) ;;
        *:--nocapture | *:--no-capture | *:--show-output | *:--format=terse) ;;
        before:test | before:t) place=after; set -- "$@" test --no-fail-fast $format $targets ;;
        after:--all-targets | after:--tests) [ -n "$targets" ] || set -- "$@" "$word" ;;
        after:--message-format=*) [ -n "$format" ] || set -- "$@" "$word" ;;
        after:--message-format) [ -n "$format" ] && place=format || set -- "$@" "$word" ;;
        format:*) place=after ;;
        *) set -- "$@" "$word" ;;
        esac
    done
    [ -z "$filters" ] || set -- "$@" $separator $filters
    record
    divert='1,/^{"reason":"build-finished"/{
        /^{"reason":"/{
            w '$record'.built
            '$hide'
        }
    }'
    recorded "$real" "$@"
}
export CARGO_TERM_QUIET=false CARGO_TERM_VERBOSE=false RUST_TEST_NOCAPTURE=0
run_tests "$@"
# The targets may be those of another call's package.
if [ -n "$targets" ] && ! grep -q '^running [0-9]' "$record.out"; then
    rm -f "$record".*
    targets=
    run_tests "$@"
fi
finish
