for word; do
    shift
    case $word in
    -N | --show-only* | --version | --help* | --list-presets | --print-labels) is_run=no ;;
    -Q | --quiet | --stop-on-failure) continue ;;
    esac
    set -- "$@" "$word"
done
[ "$is_run" != no ] && [ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"

record
"$real" "$@" --show-only=json-v1 >"$record.tests" 2>/dev/null

# CMake describes its targets only if it was asked to before it ran, so it may have to run again.
build=$("$real" "$@" -N 2>/dev/null | sed -n 's/^Test project //p')
while [ -n "$build" ] && [ ! -f "$build/CMakeCache.txt" ]; do
    case $build in
    */*) build=${build%/*} ;;
    *) build= ;;
    esac
done
if [ -n "$build" ]; then
    api=$build/.cmake/api/v1
    if [ ! -e "$api/query/codemodel-v2" ]; then
        mkdir -p "$api/query" && : >"$api/query/codemodel-v2"
        "$(sed -n 's/^CMAKE_COMMAND:INTERNAL=//p' "$build/CMakeCache.txt")" "$build" >/dev/null 2>&1
    fi
    cp -R "$api/reply" "$record.reply"
fi

recorded "$real" "$@" --output-on-failure
# It came to its summary, and could start every test.
finish 8 '
    /^[0-9]+% tests passed, [1-9]/ { has_ended = 1 }
    /\*\*\*Not Run +[0-9.]+ sec/ { has_other = 1 }
    END { exit has_other || !has_ended }'
