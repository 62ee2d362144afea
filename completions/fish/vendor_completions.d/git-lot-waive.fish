complete -c git-lot-waive -w 'git-lot waive'
