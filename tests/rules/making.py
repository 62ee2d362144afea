"""Small values for the rules to work on, with no repository behind them."""

from hashlib import sha1

from hypothesis import settings

from git_lot.rules.trees import DIRECTORY, FILE, Entry

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def entry(text, mode=FILE):
    return None if text is None else Entry(mode, sha1(text.encode()).hexdigest())


class Tree:
    """A tree made from a dict of paths and texts. `modes` has the paths that are not plain files."""

    def __init__(self, files, modes=None):
        self.files = {path: text for path, text in files.items() if text is not None}
        self.modes = modes or {}

    def entry(self, path):
        if path in self.files:
            return entry(self.files[path], self.modes.get(path, FILE))
        below = sorted(item for item in self.files.items() if item[0].startswith(f"{path}/"))
        return entry(repr(below), DIRECTORY) if below else None

    def listing(self, directory=""):
        prefix = f"{directory}/" if directory else ""
        names = {path[len(prefix) :].partition("/")[0] for path in self.files if path.startswith(prefix)}
        return {name: self.entry(prefix + name) for name in names}

    def read(self, path):
        return self.files[path].encode() if path in self.files else None
