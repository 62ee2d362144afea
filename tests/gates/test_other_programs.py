"""Systems whose `find`, `cp` and `sh` are not GNU's, and gates on the newest Python."""

import os
import shutil
from pathlib import Path

import pytest
from support import BROKEN_CALC, CALC, PYTEST_PROJECT, ROOT, Project, files_of, script

from git_lot.repo.access_times import UNREAD, mark_unread
from git_lot.repo.changed_files import find_changed
from git_lot.repo.files import stamp
from git_lot.runners.environments.files import copy


@pytest.fixture
def system_bin(tmp_path, monkeypatch):
    """A directory whose programs are taken for the system's own."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setattr(os, "defpath", str(tmp_path / "bin"))
    return tmp_path / "bin"


@pytest.mark.needs("busybox")
def test_busybox_finds_the_same_changes(tmp_path, system_bin):
    names = ["same", "read", "mode", "a/x", "a/cache/x", "b[1]/x", "b1/x", "caf\udce9", "gone/x"]
    folder = Project(tmp_path / "root").write(dict.fromkeys(names, "old"))
    mark_unread(folder.root, names)
    (tmp_path / "unread").touch()
    os.utime(tmp_path / "unread", ns=(UNREAD, UNREAD))
    stamp(tmp_path / "mark")
    folder.write(dict.fromkeys(names[3:-1], "new") | {"gone/x": None})
    os.utime(folder / "read", ns=(UNREAD + 1, 0))
    (folder / "mode").chmod(0o700)
    (folder / "link").symlink_to("a")

    def found(mark):
        skip = ["cache", "./b[1]"]
        return set(find_changed(folder.root, tmp_path / mark, [["."]], skip, tmp_path / "unread"))

    stamp(tmp_path / "later")
    usual = found("mark"), found("later")
    assert usual[0] == {b".", *b"./read ./mode ./a/x ./b1/x ./caf\xe9 ./gone ./link".split()}
    assert b"./read" in usual[1]
    (system_bin / "find").symlink_to(shutil.which("busybox"))
    assert (found("mark"), found("later")) == usual
    with pytest.raises(OSError, match="absent"):
        find_changed(folder.root, tmp_path / "mark", [["./absent"]], [])


@pytest.mark.parametrize("exists", [False, True])
def test_a_copy_that_cannot_share_blocks_is_made_whole(tmp_path, system_bin, exists):
    half_way = f"""
        case $2 in -*) shift 2; {shutil.which("cp")} -PRp "$@"; exit 1;; esac
        exec {shutil.which("cp")} "$@"
    """
    Project(system_bin).write({"cp": script(half_way)})
    source, target = Project(tmp_path / "source").write({"a/b": "1"}), Project(tmp_path / "target")
    (source / "link").symlink_to("a")
    if exists:
        target.root.mkdir()
    copy([source / "a", source / "link"] if exists else [source.root], target.root)
    assert list(files_of(target)) == [target / "a/b"]
    assert (target / "link").readlink() == Path("a")


@pytest.mark.needs(".tools/python")
def test_the_newest_python_tells_which_test_called_a_function(project, monkeypatch):
    programs = ROOT / ".tools/python/bin"
    monkeypatch.setenv("PATH", str(programs.resolve()), prepend=os.pathsep)
    # Both tests name `add`, so only the calls tell them apart.
    tests = """\
import sys, calc

def test_names_it():
    assert sys.version_info >= (3, 12) and calc.add

def test_calls_it():
    assert calc.add(1, 2) == 3
"""
    contract = '[gates.test]\nrun = "python3 -m pytest"\n'
    project.publish(PYTEST_PROJECT | {"tests/test_calc.py": tests, ".lot/contract.toml": contract})
    project.passes("verify")
    quick = project.write({"calc.py": CALC.replace("a + b", "b + a")}).passes("verify", "--quick")
    assert [gate["tests"]["passed"] for gate in quick["gates"]] == [1]
    project.write({"calc.py": BROKEN_CALC}).stops("test-failed", "verify", "--quick")
