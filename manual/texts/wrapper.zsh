#autoload
# For the zsh completion that comes with git, as from Homebrew, which looks for this name.
# @NOTICE@

emulate -L zsh
setopt $_comp_options
# It counts CURRENT from the subcommand, but gives the words from `git` on, less an empty one.
words=("${(@)words[${words[(i)lot]},-1]}")
(( $#words < CURRENT )) && words+=('')
_git-lot
_ret=0
