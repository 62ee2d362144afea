"""Names in a tree that a file system takes for one, because they differ only in case or Unicode form."""

import os
from collections.abc import Iterable
from pathlib import Path
from unicodedata import normalize

from git_lot.repo.files import parents_of
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import Tree


def check_names_are_apart(root: Path, tree: Tree, written: Iterable[str]) -> None:
    """Raise if one of the paths written below `root` has taken the place of another."""
    for directory in sorted(parents_of(written)):
        seen: dict[str, str] = {}
        for name in sorted(tree.listing(directory)):
            twin = seen.setdefault(normalize("NFC", name).casefold(), name)
            if twin != name and not {twin, name} <= set(os.listdir(root / directory)):
                first, second = (os.path.join(directory, each) for each in (twin, name))
                message = f"'{first}' and '{second}' are one name on the file system of '{root}'"
                hint = "rename one with git mv, or set GIT_LOT_CACHE_DIR to a volume that tells them apart"
                raise LotError.of(Code.STORAGE, message, hint)
