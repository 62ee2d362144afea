"""Whatever a run or anyone else does to a kept checkout, the next run finds it as new."""

import os
import resource
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
from support import gated

from git_lot.gates.slots import free_slot
from git_lot.repo.checkout_repository import History
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.rules.problems import LotError
from git_lot.runners.suite import Suite

GATE = Gate(run="true")
LISTING = "find . -name .git -prune -o -exec ls -ld {} + | awk '{print $NF, $1, $2}' | sort"


@pytest.fixture
def repo(local):
    local.commit({"key": "1", "twin": "1", "d/e/run": "#!/bin/sh\n"})
    with closing(Repository(local.root)) as repo:
        yield repo


@contextmanager
def in_use(repo):
    with free_slot(repo, GATE, Suite(), None) as slot:
        tree = repo.objects.tree_of(repo.head())
        slot.checkout.update(tree, tree)
        slot.checkout.begin(History(repo.head(), tree), None)
        yield slot.checkout


def shell(command, directory):
    return subprocess.run(["sh", "-ec", command], cwd=directory, check=True, capture_output=True).stdout


def use(repo, command):
    """The command's output, and the tracked files that it changed."""
    with in_use(repo) as checkout:
        return shell(command, checkout.root), checkout.sweep()[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm",
    [
        "chmod 600 key; chmod 4700 d/e/run",
        "chmod 700 . d; chmod g+s,+t d/e",
        "chmod 0 key d/e d",
        "ln -f key twin",
    ],
)
def test_modes_and_links_do_not_stay(repo, harm):
    before = use(repo, LISTING)
    assert use(repo, harm)[1] == []
    assert use(repo, LISTING) == before


def test_an_earlier_umask_does_not_stay(repo):
    usual = os.umask(0o077)
    try:
        assert b"./key -rw-------" in use(repo, LISTING)[0]
        os.umask(0o022)
        assert b"./key -rw-r--r--" in use(repo, LISTING)[0]
    finally:
        os.umask(usual)


def test_folders_beyond_the_longest_path_are_swept(repo):
    before = use(repo, LISTING)
    use(repo, f'{sys.executable} -c \'import os\nfor _ in range(2500): os.mkdir("n"); os.chdir("n")\'')
    assert use(repo, LISTING) == before


@pytest.mark.slow
def test_a_tree_that_is_deeper_than_pythons_stack(project):
    deep = "n/" * 1100
    # Git keeps each folder of a path open.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    project.publish(gated(f"test ! -e n || grep -q good {deep}file"))
    try:
        project.passes("verify")
        project.run("sh", "-c", f"mkdir -p {deep} && echo good > {deep}file")
        project.passes("verify")
        project.write({f"{deep}file": "bad"}).stops("exit-status", "verify")
    finally:
        project.run("rm", "-rf", "n")
    project.write({"a.txt": "two"}).passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    "harm",
    [
        "rm -r checkouts",
        "rm checkouts/*.lock",
        "mv checkouts old; cp -Rp old checkouts",
        "cp -Rp {root} copy; rm -r {root}; mkdir {root}; cp -Rp copy/. {root}",
    ],
)
def test_a_run_that_lost_its_checkout_gives_no_result_and_spares_the_next(repo, harm):
    with in_use(repo) as first:
        shell(harm.format(root=first.root), repo.cache)
        with in_use(repo) as second:
            assert second.root != first.root
            with pytest.raises(LotError, match="deleted or replaced"):
                first.sweep()
            assert second.sweep() == ([], False)
