complete -c git-lot-revert -w 'git-lot revert'
