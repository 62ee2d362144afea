# fish completion for git-lot, to which `git lot` and each git-lot-NAME are handed.
# @NOTICE@

function __git_lot_names -a kind
    # The far end of a range follows what is typed of it.
    set -l lead (test $kind = refs; and commandline -ct | string match -r '^[^-].*\.\.'; or echo)
    switch $kind
        @LISTINGS@
    end 2>/dev/null | while read -l name
        test -n "$name"; and echo "$lead$name"
    end
end

# Whether the words before the cursor are exactly these.
function __git_lot_at
    set -l words (commandline -opc)
    test "$words[2..]" = "$argv"
end

# Whether they start with these.
function __git_lot_in
    set -l words (commandline -opc)
    string match -q -- "$argv *" "$words[2..] "
end

complete -c git-lot -f
@COMMANDS@
