"""make: the recipes that a goal reaches. Both sides of a conditional count."""

import re
from collections import defaultdict
from fnmatch import filter as matching
from itertools import pairwise
from posixpath import split

from git_lot.rules.patterns import literal
from git_lot.rules.trees import Tree
from git_lot.runners.manifests import is_directory, is_file, is_inside, join, text, with_needs
from git_lot.runners.runner import Call
from git_lot.runners.wrappers.expansion import Command, Expansion
from git_lot.runners.wrappers.shell import ROOT, commands_in

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
DIRECTORY_OPTIONS, FILE_OPTIONS = ("-C", "--directory"), ("-f", "--file", "--makefile")
OPTIONS_WITH_VALUES = (*DIRECTORY_OPTIONS, *FILE_OPTIONS, "-I", "--include-dir")
MOST_EXPANSIONS, LONGEST_LINE = 12, 100_000


class _Makefile:
    """The variables and rules of a makefile and of those that it includes."""

    def __init__(self, tree: Tree, directory: str, overrides: dict[str, str]) -> None:
        self.tree, self.directory, self.overrides = tree, directory, overrides
        self.variables = {"MAKE": "make", "CURDIR": f"{ROOT}/{directory}", "PWD": f"{ROOT}/{directory}"}
        self.needs: dict[str, list[str]] = defaultdict(list)
        self.recipes: dict[str, list[str]] = defaultdict(list)
        self.sources: dict[str, str] = {}
        self.patterns: list[str] = []
        self.exported: dict[str, list[str]] = defaultdict(list)  # `NAME=value` by target; under "" for all

    def _value(self, found: re.Match[str]) -> str:
        """Return what `$(NAME)` or `$(FUNCTION ARGUMENT)` stands for, as far as can be told without running it."""
        name, _, argument = (found[1] or found[2]).partition(" ")
        if name == "shell":
            program = re.match(r"\s*(?:which|command -v) (\S+)", argument)
            return program[1] if program else ""
        if name in ("wildcard", "or", "strip", "call"):
            first = argument.partition(",")[0]
            return self.variables.get(first.strip(), "") if name == "call" else first
        return self.overrides.get(name, self.variables.get(name, ""))

    def expand(self, line: str) -> str:
        for _ in range(MOST_EXPANSIONS):
            line = re.sub(r"(?<!\$)\$(?:\(([^()$]+)\)|\{([^{}$]+)\})", self._value, line)[:LONGEST_LINE]
        return line.replace("$$", "$")

    def include(self, name: str) -> None:
        path = join("", name[2:]) if name.startswith(ROOT) else join(self.directory, name)
        if not path or not is_inside(path):
            return
        # Also one that is absent, since `-include` would take it up once it is added.
        self.patterns.append(literal(path).replace("\\*", "*"))
        directory, glob = split(path)
        for file in [join(directory, found) for found in matching(self.tree.listing(directory), glob)]:
            if file not in self.sources:
                self.sources[file] = text(self.tree, file)
                self._parse(self.sources[file])

    def _parse(self, source: str) -> None:
        targets: list[str] = []
        defining = ""
        for line in source.replace("\\\n", " ").split("\n"):
            if defining:
                self.variables[defining] += f"{line}\n"
                defining = "" if line.strip() == "endef" else defining
            elif line.startswith("\t"):
                for target in targets:
                    self.recipes[target].append(line)
            elif found := re.match(r"define\s+(\w+)", line):
                defining, self.variables[found[1]] = found[1], ""
            elif found := re.match(r"\s*(?:(?:export|override)\s+)*([\w.-]+)\s*(:*|[?+])=\s*([^#]*)", line):
                self._assign(*found.groups())
                self._export([""], line)
            elif found := re.match(r"\s*[-s]?include\s+([^#]*)", line):
                for name in self.expand(found[1]).split():
                    self.include(name)
            elif found := re.match(r"([^#:=]+)::?([^#;]*)(?:;(.*))?", line):
                targets = self.expand(found[1]).split()
                self._add_rule(targets, found[2], found[3])
                self._export(targets, found[2])

    def _export(self, targets: list[str], line: str) -> None:
        if found := re.match(r"\s*export\s+(\w+)\s*[:?]*=([^#]*)", line):
            for target in targets:
                self.exported[target].append(f"{found[1]}={self.expand(found[2]).strip()}")

    def _add_rule(self, targets: list[str], needs: str, recipe: str | None) -> None:
        for target in targets:
            self.needs[target] += [] if "=" in needs else self.expand(needs).split()
            self.recipes[target] += [recipe] if recipe else []

    def _assign(self, name: str, operator: str, value: str) -> None:
        if operator == "+":
            value = f"{self.variables.get(name, '')} {value}"
        if operator != "?" or name not in self.variables:
            self.variables[name] = (self.expand(value) if ":" in operator else value).strip()

    def _default_goals(self) -> list[str]:
        ordinary = [target for target in self.needs if not target.startswith(".") and "%" not in target]
        return self.variables.get(".DEFAULT_GOAL", "").split() or ordinary[:1]

    def _rules_for(self, goal: str) -> list[str]:
        """Return the goal's own rule, and the pattern rules that match it if that has no recipe."""
        if self.recipes.get(goal):
            return [goal]
        patterns = [rule for rule in self.recipes if "%" in rule and matching([goal], rule.replace("%", "*"))]
        return [goal, *patterns]

    def _needs_of(self, goal: str) -> list[str]:
        return [need for rule in self._rules_for(goal) for need in self.needs.get(rule, ())]

    def commands(self, goals: list[str]) -> list[Command]:
        """Return the commands for these goals, in the order in which make runs them."""
        commands: list[Command] = []
        for goal in with_needs(goals or self._default_goals(), self._needs_of):
            for rule in self._rules_for(goal):
                lines = [self.expand(line.replace("$@", goal)) for line in self.recipes.get(rule, ())]
                if ".ONESHELL" in self.needs:
                    lines = ["\n".join(lines)]
                exported = (*self.exported[""], *self.exported[rule])
                for line in lines:
                    found = commands_in(self.tree, re.sub(r"(?m)^[\s@+-]+", "", line), self.directory)
                    commands += (item._replace(variables=(*exported, *item.variables)) for item in found)
        return commands


def _with_values_apart(call: Call) -> Call:
    """Return the call with `-Cdir` and `-sC dir` spelled as `-C dir`."""
    args: list[str] = []
    for word in call.args:
        found = re.fullmatch(r"-[Beikrsw]*([CfI])(.*)", word)
        args += filter(None, (f"-{found[1]}", found[2])) if found else [word]
    return call._replace(args=tuple(args))


def _goals_and_overrides(call: Call) -> tuple[list[str], dict[str, str]]:
    goals, overrides = [], {}
    for before, word in pairwise(("", *call.args)):
        if word.startswith("-") or before in OPTIONS_WITH_VALUES or word.isdigit():
            continue
        name, equals, value = word.partition("=")
        if equals:
            overrides[name] = value
        else:
            goals.append(word)
    return goals, overrides


def _read(tree: Tree, directory: str, names: list[str], overrides: dict[str, str]) -> _Makefile:
    """Read the makefiles with these names, or else the one that make finds by itself."""
    makefile = _Makefile(tree, directory, overrides)
    if not names:
        # A new file with one of the other names could take its place.
        makefile.patterns += [literal(join(directory, name)) for name in MAKEFILES]
        names = [name for name in MAKEFILES if is_file(tree, join(directory, name))][:1]
    for name in names:
        makefile.include(name)
    return makefile


def make_targets(tree: Tree, directory: str) -> list[str]:
    """Return the targets that a user may name to `make` in this directory."""
    return [name for name in _read(tree, directory, [], {}).needs if re.fullmatch(r"[^\W_][\w.-]*", name)]


def expand_make(tree: Tree, call: Call) -> Expansion | None:
    if call.program not in ("make", "gmake"):
        return None
    call, directory = _with_values_apart(call), call.cwd
    for path in call.values(*DIRECTORY_OPTIONS):
        directory = join(directory, path)
    if not is_directory(tree, directory):
        return Expansion()
    goals, overrides = _goals_and_overrides(call)
    makefile = _read(tree, directory, call.values(*FILE_OPTIONS), overrides)
    return Expansion(makefile.commands(goals), "\n".join(makefile.sources.values()), tuple(makefile.patterns))
