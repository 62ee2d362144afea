# Hands `git lot <Tab>` to git-lot's completion, which fish 3.6.0 fails to do by itself.
# @NOTICE@
complete -c git -f -n '__fish_git_using_command lot' -a '(__fish_git_complete_custom_command lot)'
