"""Finding what changed below a directory, by change time."""

import os
import re
import subprocess
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from git_lot.repo.background import Task


def changed_since(root: Path, mark: Path, skip: Iterable[str], split: Iterable[str] = ()) -> list[str]:
    """Paths whose inode changed after the stamp; "" is the root. The `split` directories are read side by side."""

    def find(starts: list[str], pruned: Iterable[str]) -> list[str]:
        argv = ["find", *starts]
        for path in pruned:
            argv += ["-path", "./" + re.sub(r"[\\*?\[]", r"\\\g<0>", path), "-prune", "-o"]
        done = subprocess.run([*argv, "-cnewer", mark, "-print0"], cwd=root, capture_output=True, check=False)
        if done.returncode:
            raise OSError(os.fsdecode(done.stderr).strip())
        return [path[2:] for path in os.fsdecode(done.stdout).split("\0")[:-1]]

    skip, split = list(skip), list(split)
    if not split:
        return find(["."], skip)
    apart = set(split)
    rest = [f"./{name}" for name in os.listdir(root) if name not in apart and name not in skip]
    present = [f"./{name}" for name in split if os.path.lexists(root / name)]
    shares = [present[index::6] for index in range(6)] + [
        rest[at : at + 1000] for at in range(0, len(rest), 1000)
    ]
    nested = [path for path in skip if "/" in path]
    tasks = [Task(partial(find, share, nested)) for share in shares if share]
    return ["", *(path for task in tasks for path in task.result())]
