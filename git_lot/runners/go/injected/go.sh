# GOFLAGS=-json would reach `go vet` too, which then exits 0 on findings.
[ -z "$GIT_LOT_INSIDE" ] || exec "$real" "$@"
directory=.
if [ "$1" = -C ] && [ "$3" = test ]; then directory=$2; shift 2; fi
# A program that the gate builds, or runs to generate files, can bring any package to bear on any test.
case "$* " in
"test "*-coverpkg* | "test "*-overlay*) : >"$results/go-does.more" ;;
"test "* | "vet "* | "env "* | "list "* | "mod "* | "version "* | "tool cover "*) ;;
*) : >"$results/go-does.more" ;;
esac
[ "$1" = test ] || exec "$real" "$@"
shift
if [ "$1" = -C ]; then directory=$2; shift 2; fi
cd "$directory" || exit

readable() {
    tab=$(printf '\t')
    sed -e '/^{"/!b' -e '/"Output":"/!d' -e 's/.*"Output":"//' -e 's/"[^"]*\("OutputType".*\)\{0,1\}$//' \
        -e '/^=== /d' -e 's/\\n$//' -e "s/\\\\t/$tab/g" -e 's/\\u003c/</g' -e 's/\\u003e/>/g' \
        -e 's/\\u0026/\&/g' -e 's/\\\(["\\]\)/\1/g'
}
show=readable
for word; do
    case $word in
    -c | -list | -list=*) exec "$real" test "$@" ;;
    -json | --json | -json=true) show=cat ;;
    esac
done
case " $GIT_LOT_OBSERVED_ONLY " in *" go "*) is_watched=yes ;; *) is_watched= ;; esac
for word; do
    [ -z "$is_watched" ] || break
    shift
    case $word in
    -failfast | --failfast | -failfast=* | -test.failfast) ;;
    *) set -- "$@" "$word" ;;
    esac
done

# Lists are split at newlines alone.
set -f
IFS='
'
# Sets $role for each word in turn: package, flag, open (a flag whose value follows), value or argument.
classify() {
    case $role,$1 in
    argument,* | "$role",-args | "$role",--args) role=argument ;;
    open,*) role=value ;;
    *)
        case ${1#-} in
        "$1") role=package ;;
        *=* | [avnx] | race | [am]san | short | cover | json | trimpath | benchmem | fullpath) role=flag ;;
        *) role=open ;;
        esac
        ;;
    esac
}
role= packages= build_flags= flag= own_skip= other_words=
for word; do
    classify "$word"
    [ "$role" = value ] || flag=${word#-}
    case $role:${flag#-} in
    package:*) packages=$packages$word$IFS ;;
    argument:*) ;;
    *:tags | *:tags=* | *:mod | *:mod=* | *:modfile | *:modfile=* | *:race) build_flags=$build_flags$word$IFS ;;
    esac
    case $role:${flag#-} in
    package:* | open:skip | *:json | *:cover*) ;;
    value:skip) own_skip=$word ;;
    flag:skip=*) own_skip=${word#*=} ;;
    *) other_words=$other_words$word$IFS ;;
    esac
done

# Lists the whole module, since any of its packages may import one that the tests use.
list_packages() {
    module=$PWD
    while [ -n "$module" ] && [ ! -f "$module/go.mod" ]; do module=${module%/*}; done
    case $packages in *.go"$IFS"*) packages= ;; esac
    GOPROXY=off "$real" list -e -test -deps -json="$fields" $build_flags ${packages:-.} ${module:+"$module/..."} \
        >"$record.listing" 2>/dev/null && mv "$record.listing" "$record.packages"
}

# Each package that failed has a failed test, and wrote nothing of its own after its closing FAIL.
only_tests_failed='
    /^FAIL\t|"Action":"build-fail"|"Output":"testing: race detected outside/ { has_other = 1 }
    !match($0, /"Package":"[^"]*"/) { next }
    { name = substr($0, RSTART, RLENGTH) }
    /"Test":"/ { if (/"Action":"fail"/) failed[name] = 1; next }
    /"Output":"FAIL\\n"/ { closed[name] = 1; next }
    /"Output":"/ && !/"Output":"(FAIL\\t|coverage: |exit status 1\\n)/ { closed[name] = 0 }
    /"Action":"fail"/ { if (failed[name] && closed[name]) count++; else has_other = 1 }
    END { exit has_other || !count }'

# A TestMain may look for leaks only after a pass, so its package runs again without the tests that failed.
passes_without_failed_tests() {
    failed=$(sed -n 's|.*"Action":"fail","Package":"\([^"]*\)","Test":"\([^"/]*\)".*|\1 \2|p' "$record.out")
    for package in $(printf '%s\n' "$failed" | cut -d ' ' -f 1 | sort -u); do
        files=$("$real" list -f "$test_files" $build_flags "$package") || return
        grep -q '^func TestMain(' /dev/null $files || continue
        skip=$(printf '%s\n' "$failed" | awk -v name="$package" '$1 == name { print "^" $2 "$" }' | paste -s -d '|' -)
        GIT_LOT_INSIDE=1 "$real" test "$package" -count=1 "-skip=$skip${own_skip:+|$own_skip}" $other_words || return
    done
}
each_file='{{$.Dir}}/{{.}}{{"\n"}}{{end}}'
test_files="{{range .TestGoFiles}}$each_file{{range .XTestGoFiles}}$each_file"

is_followed=yes
record
printf '%s\n' $build_flags "$GOFLAGS" >"$record.flags"
# Its output goes to the command's own reporter, so only the packages are noted.
if [ -n "$is_watched" ]; then
    GIT_LOT_INSIDE=1 "$real" test "$@"
    status=$?
    list_packages
    exit $status
fi
list_packages &
listing=$!
if [ -z "$is_selection" ]; then
    recorded "$real" test -json -count=1 -failfast=$failfast "$@" | $show
    # It fails while the test run has yet to download a module.
    wait $listing || list_packages
    [ -z "$ignores_failures" ] || passes_without_failed_tests || ignores_failures=
    finish 1 "$only_tests_failed"
fi

# $chooser prints those of the command's packages that hold a selected file.
case $packages in *.go"$IFS"*) chooser= ;; esac
if [ -n "$chooser" ] && chosen=$("$real" list -e -find -f "$chooser" $build_flags $packages); then
    if [ -z "$chosen" ]; then
        echo 0 >"$record.status"
        : >"$record.out"
        wait $listing
        finish
    fi
    role=
    for word; do
        shift
        classify "$word"
        if [ "$role" = package ]; then set -- "$@" $chosen; chosen=; else set -- "$@" "$word"; fi
    done
fi
recorded "$real" test -json -count=1 -failfast=$failfast -vet=off ${names:+"-run=$names"} "$@" | $show
wait $listing || list_packages
finish
