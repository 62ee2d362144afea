"""A warm snapshot equals a cold `git add -A`, whatever happened in between."""

import os
import random
import shutil

import pytest
from support import cold_tree

from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.progress import Progress

NAMES = [
    "a",
    "b.txt",
    "k.log",
    ".env",
    "d/a",
    "d/k.log",
    "d/e/c.txt",
    "d/e",
    "d",
    "s p",
    "n\nl",
    "caf\udce9",
    "x.up",
]
CONTENTS = [b"one\n", b"two\n", b"", b"a\r\nb\r\n", b"a\nb\n", b"$Id$\n", b"$Id: 12 $\n", b"\0bin", b"bar\n"]
IGNORES = ["", "*.log\n", "!k.log\n", ".env\n", "d/\n", "e\n", "*\n!*.txt\n!*/\n", ".gitattributes\n"]
ATTRIBUTES = [
    "",
    "* text=auto\n",
    "*.txt text eol=crlf\n",
    "a ident\n",
    "*.up filter=rot\n",
    "* -text\n",
    "a filter=rot\n",
]
SEEDS = int(os.environ.get("LOT_SEEDS", "12"))


def snapshot(project):
    repo = Repository(project.root)
    try:
        return take_snapshot(repo, Progress()).tree
    finally:
        repo.close()


def clear(project, name):
    """Make room for the path, whatever stands there or above it."""
    path = project / name
    for parent in reversed(path.relative_to(project.root).parents[:-1]):
        if (project / parent).is_symlink() or (project / parent).is_file():
            (project / parent).unlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def change(project, chance):
    name, content = chance.choice(NAMES), chance.choice(CONTENTS)
    path = project / name
    is_file = path.is_file() and path.resolve() == path
    match chance.randrange(17):
        case 0 | 1 | 2:
            clear(project, name).write_bytes(content)
        case 3 | 4 if is_file:
            # The same size and the old mtime: only ctime, to the nanosecond, tells.
            before = path.stat()
            path.write_bytes(path.read_bytes().translate(bytes.maketrans(b"onebar", b"barone")))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        case 5:
            clear(project, name)
        case 6 if is_file:
            path.chmod(chance.choice([0o644, 0o755]))
        case 7:
            clear(project, name).symlink_to(chance.choice(["nowhere", ".", "/"]))
        case 8:
            place = chance.choice([".gitignore", "d/.gitignore", ".git/info/exclude"])
            clear(project, place).write_text(chance.choice(IGNORES))
        case 9:
            place = chance.choice([".gitattributes", "d/.gitattributes", ".git/info/attributes"])
            clear(project, place).write_text(chance.choice(ATTRIBUTES))
        case 10:
            project.run("git", "add", chance.choice(["-f", "-N"]), "--", name, check=False)
        case 11:
            project.run("git", "rm", "-qrf", "--cached", "--", name, check=False)
        case 12:
            project.commit()
        case 13:
            project.git("config", *chance.choice([("core.autocrlf", v) for v in ("true", "input", "false")]))
        case 14:
            project.git("config", "core.fileMode", chance.choice(["true", "false"]))
        case 15:
            project.git("prune", "--expire=now")
        case 16 if is_file:
            path.touch()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_history(local, seed):
    chance = random.Random(seed)
    local.git("config", "filter.rot.clean", "tr a-z n-za-m")
    local.git("config", "core.safecrlf", "false")
    local.commit({name: chance.choice(CONTENTS) for name in ("a", "b.txt", "d/a", "d/e/c.txt", "x.up")})
    for step in range(25):
        for _ in range(chance.randrange(1, 4)):
            change(local, chance)
        ours, gits = snapshot(local), cold_tree(local)
        assert ours == gits, (
            f"step {step}\n{local.git('diff', '--raw', '-p', gits, ours)}\n{local.git('status', '-s')}"
        )
