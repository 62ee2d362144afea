"""The files whose times make may have compared, which it does without opening them."""

import re
from collections.abc import Callable, Iterator

NAME = re.compile(r"(?i)makefile[^/]*$|\.(mk|make|mak)$")
_REFERENCE = re.compile(r"\$\([^()]*\)|\$\{[^{}]*\}|\$[^({]|%")
_RULE = re.compile(r"(?m)^(?!\t)([^:=#\n]+)::?(?![:=])([^=;#\n]*)(?:[;#].*)?$")
_INCLUDE = re.compile(r"(?m)^ *[-s]?include\s([^#\n]*)")
_MAKES_RULES = re.compile(r"\$[({]eval\b|\.EXTRA_PREREQS|\.RECIPEPREFIX")


def compared_by_time(makefile: str, exists: Callable[[str], bool]) -> Iterator[str]:
    """Patterns for the ends of their paths. `exists` says whether a target of that name may be a file."""
    text, count = re.sub(r"\\\r?\n", " ", makefile), 1
    if _MAKES_RULES.search(text):
        yield "*"
    while count:
        text, count = _REFERENCE.subn("*", text)
    included = " ".join(_INCLUDE.findall(text)).split()
    if any(not NAME.search(name) and ("*" in name or exists(name)) for name in included):
        yield "*"  # We have not seen its rules.
    rules = [(targets.split(), needed.replace(":", " ")) for targets, needed in _RULE.findall(text)]
    phony = {name for targets, needed in rules if targets == [".PHONY"] for name in needed.split()}
    for targets, needed in rules:
        # A target that is no file is made whatever the times are.
        files = [name for name in targets if name not in phony and ("*" in name or exists(name))]
        names = needed.partition("|")[0].split()
        for name in (*files, *names) if files else ():
            if name in names or "*" not in name:
                yield name.rpartition("/")[2]
        # By a built-in rule, a file is also made from one with another extension.
        for name in names:
            if "*" not in name and name not in phony and exists(name):
                yield f"{name.rpartition('/')[2].partition('.')[0]}.*"
