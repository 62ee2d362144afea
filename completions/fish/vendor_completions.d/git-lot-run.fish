complete -c git-lot-run -w 'git-lot run'
