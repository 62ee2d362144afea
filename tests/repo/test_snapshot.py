import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from support import Project, belongings, cold_tree, script

from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.progress import Progress


def snapshot(project, **options):
    return project.passes("snapshot", **options)["tree"]


def paths(project):
    return project.git("ls-tree", "-r", "--name-only", snapshot(project)).split("\n")


def test_prints_the_tree_from_any_directory_and_touches_nothing(local):
    local.commit({"d/a": "1", "b": "1"})
    local.write({"d/a": "2", "new": "3", "b": None})
    before = belongings(local)
    printed = local.run("git-lot-snapshot", cwd=local / "d").stdout
    assert belongings(local) == before
    assert printed == cold_tree(local) + "\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    ["core.trustctime=false", "core.checkStat=minimal", "core.ignoreStat=true", "core.untrackedCache=true"],
)
def test_config_can_not_hide_a_same_size_edit(local, setting):
    local.commit({"a": "good"})
    os.utime(local / "a", (1e9, 1e9))
    local.git("config", *setting.split("="))
    first = snapshot(local)
    (local / "a").write_text("evil")
    os.utime(local / "a", (1e9, 1e9))
    second = snapshot(local)
    assert second != first
    assert local.git("show", f"{second}:a") == "evil"


def test_fsmonitor_is_not_asked(local, home):
    local.commit({"a": "1"})
    (home / "monitor").write_text(script(f"touch {home}/asked; printf 'token\\0'"))
    (home / "monitor").chmod(0o755)
    local.git("config", "core.fsmonitor", str(home / "monitor"))
    local.write({"a": "2"})
    assert local.git("show", f"{snapshot(local)}:a", env=os.environ | {"GIT_TEST_FSMONITOR": ""}) == "2"
    assert not (home / "asked").exists()


def test_a_secret_that_was_seen_and_then_ignored_is_dropped(local):
    local.commit({"a": "1"})
    local.write({".env": "secret"})
    assert ".env" in paths(local)
    local.write({".git/info/exclude": ".env\n"})
    assert ".env" not in paths(local)


def test_a_tracked_file_that_was_gone_comes_back(local):
    local.commit({"a": "1", "b": "2"})
    assert paths(local.write({"a": None})) == ["b"]
    assert paths(local.write({"a": "3"})) == ["a", "b"]


def test_it_names_the_paths_that_the_index_lacks(local):
    def untracked():
        with closing(Repository(local / ".")) as repo:
            return take_snapshot(repo, Progress()).untracked

    local.commit({"a": "1", ".gitignore": "ignored\n"})
    local.write({"a": "2", "d/new": "3", "other": "4", "ignored": "5"})
    assert untracked() == untracked() == ["d/new", "other"]
    local.git("add", "other")
    assert untracked() == ["d/new"]


def test_a_directory_that_became_a_cycle_of_links(local):
    local.commit({"d/e/f": "1"})
    shutil.rmtree(local / "d")
    (local / "d").symlink_to("d")
    assert paths(local) == ["d"]


def test_a_flagged_file_keeps_its_indexed_content_and_is_named(local):
    local.commit({"settings": "public", "other": "1"})
    local.git("update-index", "--skip-worktree", "settings")
    local.write({"settings": "secret"})
    answer = local.passes("snapshot")
    assert local.git("show", f"{answer['tree']}:settings") == "public"
    assert "'settings'" in answer["notes"][0]
    local.git("update-index", "--no-skip-worktree", "settings")
    assert local.git("show", f"{snapshot(local)}:settings") == "secret"


@pytest.mark.needs("git-lfs")
def test_lfs_and_encodings_go_through_git(local):
    local.git("lfs", "install", "--local")
    local.write({".gitattributes": "*.bin filter=lfs -text\n*.txt working-tree-encoding=UTF-16\n"})
    local.write({"a.bin": b"x" * 5000, "b.txt": "text".encode("utf-16")})
    tree = snapshot(local)
    assert local.git("show", f"{tree}:a.bin").startswith("version https://git-lfs")
    assert local.git("cat-file", "blob", f"{tree}:b.txt") == "text"


def test_committed_crlf_is_not_taken_for_an_edit(local):
    local.commit({"a": b"one\r\n"})
    local.commit({".gitattributes": "* text=auto\n"})
    assert snapshot(local) == local.git("rev-parse", "HEAD^{tree}")


def test_a_failing_filter_is_an_error_not_the_old_tree(local):
    local.commit({"a": "1", ".gitattributes": "a filter=broken\n"})
    snapshot(local)
    local.git("config", "filter.broken.clean", "false")
    local.git("config", "filter.broken.required", "true")
    local.write({"a": "2"})
    assert local.stops("git-failed", "snapshot")["tree"] is None


@pytest.mark.slow
@pytest.mark.parametrize("has_commit", [False, True])
@pytest.mark.parametrize("place", ["new", "a"])
def test_a_nested_repository_is_refused(local, has_commit, place):
    local.commit({"a": "1"})
    snapshot(local)
    (local / place).unlink(missing_ok=True)
    local.git("init", "-q", place)
    if has_commit:
        local.git("-C", place, "commit", "-q", "--allow-empty", "-m", "x")
    answer = local.stops("nested-repository", "snapshot")
    assert (answer["tree"], answer["problems"][0]["path"]) == (None, place)


def test_a_dirty_submodule_is_called_only_that(local):
    local.git("init", "-q", "sub")
    local.git("-C", "sub", "commit", "-q", "--allow-empty", "-m", "x")
    local.commit()
    assert local.write({"sub/new": ""}).lot("snapshot").codes == {"dirty-submodule"}


def test_own_worktrees_inside_are_left_out(local):
    local.commit({"a": "1"})
    local.git("worktree", "add", "-q", "inner")
    assert paths(local) == ["a"]


@pytest.mark.slow
@pytest.mark.parametrize("command", ["merge", "rebase", "cherry-pick", "stash"])
def test_a_conflict_is_unmerged(local, command):
    local.commit({"a": "0"})
    local.git("switch", "-qc", "side")
    local.commit({"a": "1"})
    local.git("switch", "-q", "main")
    if command == "stash":
        local.write({"a": "3"}).git("stash", "-q")
    local.commit({"a": "2"})
    local.run("git", command, "pop" if command == "stash" else "side", check=False)
    assert local.stops("unmerged", "snapshot").exit_code == 3
    local.stops("unmerged", "verify")


@pytest.mark.slow
def test_a_large_file_is_named_and_stored_once(local):
    local.commit({"a": "1"})
    with (local / "dump").open("wb") as dump:
        dump.truncate(60_000_000)
    note = local.passes("snapshot").stderr
    assert "'dump' (60 MB)" in note and ".gitignore" in note and "LFS" in note
    stored = local.git("count-objects", "-v")
    (local / "dump").touch()
    snapshot(local)
    assert local.git("count-objects", "-v") == stored
    blob = local.git("hash-object", "dump")
    local.write({"dump": None}).git("gc", "-q", "--prune=now")
    assert local.run("git", "cat-file", "-e", blob, check=False).returncode
    assert paths(local) == ["a"]


@pytest.mark.parametrize("name", ["git/index", "git/config", "git/HEAD", "listing", "state", "git", "."])
@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
@pytest.mark.slow
def test_a_damaged_scratch_index_is_rebuilt(local, name, harm):
    local.commit({"a": "1", "d/b": "2"})
    local.write({"c": "3"})
    snapshot(local)
    (path,) = (p / name for p in Path(os.environ["GIT_LOT_CACHE_DIR"]).glob("repositories/*/scratch/main"))
    if path.is_dir():
        shutil.rmtree(path)
    elif harm == "remove":
        path.unlink()
    else:
        content = bytearray(path.read_bytes())
        content[len(content) // 4] ^= 1
        path.write_bytes(content if harm == "flip" else content[: len(content) // 2])
    assert snapshot(local) == cold_tree(local)
    local.write({"a": "edited", "c": None})
    assert snapshot(local) == cold_tree(local)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["git/index", "lock"])
def test_a_scratch_index_that_is_deleted_in_use_gives_no_tree(local, tmp_path, name):
    local.commit({"a": "1", "b": "1"})
    snapshot(local)
    (path,) = (p / name for p in Path(os.environ["GIT_LOT_CACHE_DIR"]).glob("repositories/*/scratch/main"))
    body = f'case "$*" in *update-index*) rm -f {path};; esac; exec {shutil.which("git")} "$@"'
    Project(tmp_path).write({"shims/git": script(body)})
    local.write({"a": "2"})
    done = local.run(
        "git-lot",
        "snapshot",
        check=False,
        env=os.environ | {"PATH": f"{tmp_path}/shims:{os.environ['PATH']}"},
    )
    assert (done.returncode, done.stdout) == (4, "")
    local.write({"b": "2"})
    assert snapshot(local) == cold_tree(local)
