complete -c git-lot-doctor -w 'git-lot doctor'
