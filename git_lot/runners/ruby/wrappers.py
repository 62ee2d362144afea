"""`bundle exec`, and the tasks of a Rakefile."""

import re
from collections import defaultdict

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import join, nearest, text, with_needs
from git_lot.runners.protecting import above
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.launchers import after_options
from git_lot.runners.wrappers.shell import commands_in

RAKEFILES = ("rakefile", "Rakefile", "rakefile.rb", "Rakefile.rb")
# A task's first line: its kind, its name, and the rest, which holds the tasks that it needs.
TASK = r"""(?m)^[ \t]*(?:multi)?(task\b|RSpec::Core::RakeTask\.new\b)[ \t(]*(?:[:"']*(?!do\b)(\w+))?(.*)"""
SHELL_COMMAND = r"""\b(?:sh|system|exec)[ (]+(?:"([^"\n]*)"|'([^'\n]*)')"""


def expand_bundle(tree: Tree, call: Call) -> Expansion | None:
    if call.program not in ("bundle", "bundler") or call.args[:1] != ("exec",):
        return None
    words = after_options(call.args[1:], ("--gemfile",))
    return Expansion([Command(words, call.cwd)], " ".join(call.args))


def _scripts_of_tasks(source: str, goals: list[str]) -> list[str]:
    """Return what these tasks and those that they need give to a shell. Namespaces are not told apart."""
    needs: dict[str, list[str]] = defaultdict(list)
    scripts: dict[str, list[str]] = defaultdict(list)
    parts = re.split(TASK, source)
    for kind, name, head, body in zip(*(parts[start::4] for start in range(1, 5)), strict=True):
        if kind != "task":
            scripts[name or "spec"].append("rspec")
        needs[name] += re.findall(r"\w+", re.split(r"\bdo\b|\{|#", head)[0])
        needs[name] += re.findall(r"(\w+)[\"']?\]\.(?:invoke|execute)", body)
        scripts[name] += map("".join, re.findall(SHELL_COMMAND, head + body))
    # In a Rails project it is rspec-rails that defines this task.
    scripts.setdefault("spec", ["rspec"])
    tasks = with_needs((goal.rpartition(":")[2] for goal in goals), lambda task: needs[task])
    return [script for task in tasks for script in scripts[task]]


def expand_rake(tree: Tree, call: Call) -> Expansion | None:
    directory = nearest(tree, call.cwd, *RAKEFILES) if call.program == "rake" else None
    if directory is None:
        return None
    source = "\n".join(text(tree, join(directory, name)) for name in RAKEFILES)
    goals = [word for word in call.args if not re.match(r"-|\w+=", word)] or ["default"]
    commands = commands_in(tree, "\n".join(_scripts_of_tasks(source, goals)), directory)
    return Expansion(commands, source, above(call.cwd, (*RAKEFILES, "rakelib/")))


WRAPPERS = (expand_bundle, expand_rake)
