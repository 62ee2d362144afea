# Calls the shim's `run_tests`. The pattern $1 matches the line with which tests begin to run.
run_selection() {
    has_begun=$1
    shift
    # A selection's $targets and $filters are left out where they would clash with the command's own.
    for word; do
        case $word in
        --exact) filters= ;;
        --lib | --doc | --test | --test=* | --bin* | --example* | --bench* | --archive-file*) targets= ;;
        esac
    done
    run_tests "$@"
    # The targets may be those of another call's package.
    if [ -n "$targets" ] && ! grep -q "$has_begun" "$record.out"; then
        rm -f "$record".*
        targets=
        run_tests "$@"
    fi
}
