"""Where a gate's files lie, what times they have, and what is around them."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import Project, gated

from git_lot.gates.cache_expiry import expire_cache
from git_lot.gates.slots import free_slot
from git_lot.repo.files import remove
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.runners.launch import Launch
from git_lot.runners.reads.named_paths import named_by_file
from git_lot.runners.rust.toolchain import keep_builds_in_checkout
from git_lot.runners.suite import Suite


@pytest.fixture
def beside(home, tmp_path):
    """A repository with `common` and `other` beside it."""
    Project(tmp_path / "code").write({"common/rate": "1\n", "other/x": "", "work/a.txt": ""})
    project = Project(tmp_path / "code/work")
    project.git("init", "-q")
    return project


@pytest.fixture
def repo(beside):
    beside.commit({"out": "1", "src": "1", "docs/index": ""})
    with closing(Repository(beside.root)) as repo:
        yield repo


def slot_of(repo):
    return free_slot(repo, Gate("true"), Suite(), None)


def test_the_path_is_short_and_visible_and_nothing_stays_there(repo, home, monkeypatch):
    monkeypatch.setenv("GIT_LOT_CACHE_DIR", str(home / ".cache" / ("long" * 20)))
    with slot_of(repo) as slot:
        root = slot.checkout.root
        assert "/." not in str(root)
        assert len(str(root)) <= len(f"{home}/lot-123456/p/work")
        assert not any(parent.stat().st_mode & 0o002 for parent in root.parents[:3])
    assert not slot.surroundings.top.exists()


def test_a_worktree_in_a_hidden_folder_is_not_seen_there(project, sandbox):
    project.publish(gated('case "$PWD" in */.*) exit 1; esac') | {".gitignore": ".agents/\n"})
    project.git("worktree", "add", "-q", ".agents/one")
    Project(project / ".agents/one").passes("verify")


def test_a_file_that_python_loaded_from_beside_ends_reuse(beside, sandbox):
    load = "import os; assert open(os.pardir + '/comm' + 'on/rate').read().strip() == '1'"
    beside.commit(gated("python load.py") | {"load.py": load})
    beside.passes("verify")
    assert beside.passes("verify").ran == []
    beside.write({"../common/rate": "2\n"}).stops("exit-status", "verify")


def test_what_a_killed_command_left_is_removed_and_the_folders_beside_are_not(repo, beside):
    killed = slot_of(repo)
    slot = killed.__enter__()
    assert (slot.checkout.root.parent / "common/rate").exists()
    remove(slot.directory)
    expire_cache(repo, 14)
    assert not slot.surroundings.top.exists()
    assert (beside / "../common/rate").exists()


def test_times_do_not_depend_on_earlier_trees(repo, beside):
    def tree(files):
        return repo.objects.tree_of(beside.commit(files))

    def times(tree, base):
        with slot_of(repo) as slot:
            slot.checkout.update(tree, base)
            return [(slot.checkout.root / name).stat().st_mtime_ns for name in ("out", "src", "docs/index")]

    base, new_source, both = tree({}), tree({"src": "22"}), tree({"out": "22"})
    times(both, base)
    out, source, docs = times(new_source, base)
    assert docs == out < source
    out, source, docs = times(both, base)
    assert docs < out == source
    assert len(set(times(base, base))) == len(set(times(both, both))) == 1


def test_other_content_of_the_same_size_does_not_get_the_same_time(repo, beside):
    first, second = (repo.objects.tree_of(beside.commit(files)) for files in ({}, {"src": "2"}))
    with slot_of(repo) as slot:
        slot.checkout.update(first, first)
        earlier = (slot.checkout.root / "src").stat().st_mtime
        time.sleep(1)
        slot.checkout.update(second, second)
        out, source = ((slot.checkout.root / name).stat().st_mtime for name in ("out", "src"))
    assert earlier < source == out


def test_the_temporary_folder_is_its_own_and_allows_renames(project, sandbox):
    rename = "import os, tempfile; os.rename(tempfile.mkstemp()[1], 'saved')"
    body = f'test ! -e "$TMPDIR/left" && touch "$TMPDIR/left" && {sys.executable} -c "{rename}"'
    project.publish(gated(body))
    project.passes("verify")
    project.passes("verify", "--no-cache")
    assert not list(Path(os.environ["GIT_LOT_CACHE_DIR"]).rglob("left"))


def test_jests_cache_does_not_stay_in_the_temporary_folder(project):
    project.publish(gated('mkdir "$TMPDIR/jest_0"'))
    project.passes("verify")
    project.write({"new": ""}).passes("verify")


def test_a_change_in_a_folder_beside_ends_reuse_if_the_tree_names_it(beside, sandbox):
    beside.commit(gated('grep -q 1 "$(dirname "$PWD")/common/rate"'))
    beside.passes("verify")
    assert beside.write({"../other/x": "2"}).passes("verify").ran == []
    (result,) = beside.write({"../common/rate": "2\n"}).stops("exit-status", "verify")["gates"]
    assert result["why"] == f"'{beside.root.parent}/common' changed"


def test_a_folder_beside_may_lead_to_another(beside):
    beside.write({"../common/Cargo.toml": 'other = { path = "../other" }'})
    beside.commit(gated() | {"crates/a/Cargo.toml": 'common = { path = "../../../common" }'})
    beside.passes("verify")
    assert beside.write({"../other/x": "2"}).passes("verify").ran == [("check", "candidate")]


@pytest.mark.parametrize(
    "file, content, is_named",
    [
        ("go.mod", "replace example.com/common => ../common", True),
        ("a/b_test.go", 'filepath.Join("..", "..", "common")', True),
        ("ci/check.sh", "cd ..\ncat common/rate", True),
        ("ci/check.sh", 'cat "$ROOT/../common"', True),
        ("tests/conftest.py", 'Path(__file__).parents[2] / "common"', True),
        ("tests/conftest.py", 'Path(__file__).parent / "common"', False),
        ("README.md", "See ../common", False),
        ("main.py", "import common", False),
    ],
)
def test_ways_to_name_a_folder_beside(repo, file, content, is_named):
    tree = repo.objects.tree(repo.objects.tree_of(repo.head()))
    assert ("../common" in named_by_file(tree, file, content.encode())) == is_named


@pytest.mark.parametrize(
    "file, place, is_moved",
    [
        ("w/.cargo/config.toml", "/shared/target", True),
        ("w/rs/.cargo/config", "../../target", True),
        (".cargo/config.toml", "target", True),
        ("w/rs/.cargo/config.toml", "../build", False),
        ("w/.cargo/included.toml", "/shared/target", True),
    ],
)
def test_a_build_directory_outside_the_checkout_is_not_used(tmp_path, file, place, is_moved):
    Project(tmp_path).write({"w/.cargo/config.toml": 'include = ["included.toml"]'})
    Project(tmp_path).write({"w/rs/Cargo.toml": "[package]", file: f'build.target-dir = "{place}"'})
    root = tmp_path / "w"
    launch = Launch(Gate("true"), ["true"], {"CARGO_TARGET_DIR": "/shared"}, root, root, tmp_path)
    keep_builds_in_checkout(launch, ["rs"])
    assert launch.env == ({"CARGO_TARGET_DIR": str(root / "rs/target")} if is_moved else {})


def test_a_deep_manifest_of_a_large_tree_still_names_a_folder_beside(beside):
    files = {f"f{number}": "" for number in range(600)}
    beside.commit(gated() | files | {"a/b/c/d/e/go.mod": "replace common => ../../../../../../common"})
    beside.passes("verify")
    assert beside.write({"../common/rate": "2"}).passes("verify").ran == [("check", "candidate")]


@pytest.mark.slow
def test_a_file_of_a_large_tree_gets_its_first_time_back(repo, beside):
    base = repo.objects.tree_of(beside.commit({f"{number:0200}": "" for number in range(2000)}))
    changed = repo.objects.tree_of(beside.commit({"src": "22"}))
    times = []
    for tree in (base, changed, base):
        with slot_of(repo) as slot:
            slot.checkout.update(tree, base)
            times.append((slot.checkout.root / "src").stat().st_mtime_ns)
    assert times[0] == times[2] < times[1]
