"""A damaged object is an error, and never reads as a shorter one."""

import os
from contextlib import closing

import pytest

from git_lot.repo.repository import Repository
from git_lot.rules.problems import LotError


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
