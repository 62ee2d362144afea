"""Which Python tests may come to a definition, going by the names that the code mentions.

A test comes to a function or variable if code that it comes to has that name, and to a method if it also comes to
the class. A set of tests is a number with a bit for each.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from git_lot.runners.python_outline import Definition

# `name`, `.name` or `self.name`, but no keyword argument.
MENTION = re.compile(r"(?:self\.|\.)?[A-Za-z_]\w*+(?!=[^=])")
# These speak of a class without making one.
ANNOTATION = re.compile(r"(?::|->) *(?:[\w.| ']|\[[^\]]*\]+)+")
TYPE_CHECK = re.compile(r"isinstance\(([\w.]+), (?:[\w.| ]+|\([\w., ]+\))\)")
INERT_BASES = {"object", "ABC", "ABCMeta", "Generic", "Protocol", "Exception", "t", "typing", "abc"}


class Node(NamedTuple):
    file: str
    definition: Definition


def _mentions(node: Node, has_star_import: bool) -> set[str]:
    """A bare name belongs to its file, and is given as `FILE NAME`."""
    kind, name, _, head, body = node.definition
    if kind == "import":
        return {body[body.rindex(".") :]}
    if kind == "def" and "@" not in head:
        head = ANNOTATION.sub("", head)
    words = set(MENTION.findall(TYPE_CHECK.sub(r"\1", f"{head.replace(f' {name}', ' ', 1)}\n{body}")))
    if kind == "variable":
        words.discard(name)
    found = {word if "." in word else f"{node.file} {word}" for word in words}
    for names in re.findall(r"import (\([^)]*|.*)", body) if "import " in body else ():
        found.update(f".{word}" for word in re.findall(r"\w+", names))
    if kind == "class" or has_star_import:
        found.update(f".{word}" for word in words)
    if kind == "def" and (name.startswith("test") or "fixture" in head):
        found.update(f"fixture {word.lstrip('.')}" for word in words)
    return found


class Names:
    def __init__(self, nodes: list[Node], unexplained: set[str]) -> None:
        """`unexplained` are the files that were loaded by a computed name."""
        self.nodes, self.unexplained = nodes, unexplained
        starred = {file for file, definition in nodes if definition.name == "*"}
        self.mentions = [_mentions(node, node.file in starred) for node in nodes]
        self._mentioned = set().union(*self.mentions)
        self._defined = {each.name for _, each in nodes if each.kind != "import" and not each.owner}
        classes = [(at, node) for at, node in enumerate(nodes) if node.definition.kind == "class"]
        self._classes = {(file, definition.path): at for at, (file, definition) in classes}
        self._open = self._open_classes([node.definition for _, node in classes])
        self.keys = [self._keys(node) for node in nodes]
        self._by_key = defaultdict(list)
        for at, keys in enumerate(self.keys):
            for key in keys:
                self._by_key[key].append(at)

    def _open_classes(self, classes: list[Definition]) -> set[str]:
        """Those whose methods may be called by no name that we see: by a library's base class, or by `getattr`."""
        bases: defaultdict[str, set[str]] = defaultdict(set)
        for each in classes:
            listed = re.sub(r"\[.*\]", "", each.head.rpartition("class ")[2].partition("(")[2])
            bases[each.name] |= set(re.findall(r"(\w+)\s*[,)]", listed)) - INERT_BASES
        found = {
            each.owner for _, each in self.nodes if re.search(r"getattr\(\s*self, *(?!'\.)\S", each.body)
        }
        while new := {name for name in bases.keys() - found if bases[name] - (bases.keys() - found - {name})}:
            found |= new
        return found

    def _keys(self, node: Node) -> list[str]:
        """The mentions that lead to a definition. With none, to have its class or its file is enough."""
        kind, name, owner, head, _ = node.definition
        keys = [f".{name}", f"self.{name}" if owner else f"{node.file} {name}"]
        if kind == "import" or (kind == "def" and name.startswith("test") and "fixture" not in head):
            return keys
        if kind == "statement" or "autouse" in head or name.startswith(("pytest", "setup", "setUp", "tear")):
            return []
        if "fixture" in head:
            return [*keys, *(f"fixture {word}" for word in (name, *re.findall(r"name='\.(\w+)", head)))]
        is_special, is_unmentioned = name.startswith("__"), self._mentioned.isdisjoint(keys)
        if owner:
            return [] if is_special or is_unmentioned or owner.rpartition(".")[2] in self._open else keys
        # `@app.route` hands the function to whoever has `app`.
        keys += [f".{holder}" for holder in re.findall(r"@(\w+)\.", head) if holder in self._defined]
        keys += [f"{node.file} {key[1:]}" for key in keys[2:]]
        is_found_by_a_library = "@" in head or node.file in self.unexplained
        return [] if is_unmentioned and is_found_by_a_library and not is_special and not keys[2:] else keys

    def reach(self, starts: Mapping[str, int], importers: Mapping[str, int]) -> list[int]:
        """For each node its tests, given the tests that begin with each mention, and those that load each file."""
        by_key = defaultdict(int, starts)
        owners = [self._classes.get((file, definition.owner)) for file, definition in self.nodes]
        members = defaultdict(list)
        for at, owner in enumerate(owners):
            members[owner].append(at)
        tests = [0] * len(self.nodes)
        waiting, is_waiting = deque(range(len(tests))), [True] * len(tests)
        while waiting:
            at = waiting.popleft()
            is_waiting[at], owner = False, owners[at]
            found = 0 if self.keys[at] else -1
            for key in self.keys[at]:
                found |= by_key[key]
            found &= importers[self.nodes[at].file] if owner is None else tests[owner]
            if found == tests[at]:
                continue
            tests[at], following = found, list(members.get(at, ()))
            for key in self.mentions[at] & self._by_key.keys():
                if found & ~by_key[key]:
                    by_key[key] |= found
                    following += self._by_key[key]
            for other in following:
                if not is_waiting[other]:
                    is_waiting[other] = True
                    waiting.append(other)
        return tests

    def distances(self, targets: Iterable[int]) -> dict[int, int]:
        """For each node that leads to one of these, through how many mentions."""
        users = defaultdict(list)
        for at, mentions in enumerate(self.mentions):
            for key in mentions & self._by_key.keys():
                users[key].append(at)
        found = dict.fromkeys(targets, 0)
        waiting = deque(found)
        while waiting:
            at = waiting.popleft()
            file, definition = self.nodes[at]
            nearer = [user for key in self.keys[at] for user in users.pop(key, ())]
            if (file, definition.owner) in self._classes:
                nearer.append(self._classes[file, definition.owner])
            for user in nearer:
                if user not in found:
                    found[user] = found[at] + 1
                    waiting.append(user)
        return found
