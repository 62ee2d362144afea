"""Reading stored objects."""

import os
from contextlib import closing

import pytest

from git_lot.repo.repository import Repository
from git_lot.rules.problems import LotError
from git_lot.rules.trees import EXECUTABLE, LINK, SUBMODULE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("HEAD^{tree}", lambda objects, oid: objects.listing(oid)),
        ("HEAD:text", lambda objects, oid: objects.read(oid)),
        ("HEAD:text", lambda objects, oid: objects.head(oid, 15_000)),
    ],
)
def test_an_object_whose_end_is_lost_is_an_error(local, name, read):
    local.commit({"text": os.urandom(10_000).hex()} | {f"file{n}": str(n) for n in range(100)})
    oid, sound = local.git("rev-parse", name, "HEAD:file1").split()
    file = local / ".git/objects" / oid[:2] / oid[2:]
    file.chmod(0o600)
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with closing(Repository(local.root)) as repo:
        with pytest.raises(LotError, match="git fsck"):
            read(repo.objects, oid)
        assert repo.objects.read(sound) == b"1"


def test_files_are_found_by_their_mode(local):
    (local / "link").symlink_to("text")
    head = local.commit({"text": "120000 x", "bin/run": "#!/bin/sh"})
    local.git("update-index", "--add", "--cacheinfo", f"{SUBMODULE},{head},inner")
    with closing(Repository(local.root)) as repo:
        tree = repo.objects.tree(local.git("write-tree"))
        found = [tree.with_mode(mode) for mode in (LINK, EXECUTABLE, SUBMODULE)]
    assert found == [["link"], ["bin/run"], ["inner"]]
