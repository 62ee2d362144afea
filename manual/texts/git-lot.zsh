#compdef git-lot @PROGRAMS@
#description judge a unit of work, commit it with its evidence, and land it
# @NOTICE@

__git_lot_names() {
  local kind expl
  local -a names
  [[ $* == refs ]] && compset -P '*..'
  for kind; do
    names+=(${(f)"$(
      case $kind in
        @LISTINGS@
      esac 2>/dev/null
    )"})
  done
  _wanted $1 expl ${(j: or :)@} compadd -a names
}

# Takes the command's place in the table; `words` starts with its name.
__git_lot_complete() {
  local curcontext=$curcontext state state_descr line
  local -a specs subcommands
  local -A opt_args
  case $1 in
    @COMMANDS@
    (*) return 1 ;;
  esac
  if (( ! $#subcommands )); then
    _arguments -S -s : $specs
    return
  fi
  _arguments -C : $specs '(-): :->command' '(-)*:: :->arguments' && return
  case $state in
    (command) _describe -t commands command subcommands ;;
    (arguments) __git_lot_complete $1/$words[1] ;;
  esac
}

if [[ $service == git-lot-* ]]; then
  __git_lot_complete lot/${service#git-lot-}
else
  __git_lot_complete lot
fi
