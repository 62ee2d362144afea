"""The words that may follow `git lot`: the commands, in the groups that the help shows, and two options."""

GROUPS = {
    "Everyday": ("verify", "done", "land", "revert", "status", "show", "init", "waive"),
    "Troubleshooting": ("doctor", "run"),
    "Plans": ("start", "next", "approve", "revise", "abandon"),
    "Plumbing": ("snapshot", "audit", "hook", "gc", "setup"),
}
COMMANDS = tuple(name for names in GROUPS.values() for name in names)
HELP_FLAGS = ("-h", "--help")
LIST_NAMES = "--list-names="  # what the completions ask, as git's own ask `git --list-cmds=`
