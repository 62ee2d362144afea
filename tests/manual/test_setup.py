import os
import shutil

import pytest
from support import Project, script

pytestmark = pytest.mark.needs("bubblewrap", "git-lfs", "man", "mandoc", "ssh-keygen")

PAGE = "man/man1/git-lot.1"


@pytest.fixture
def user(installed, home):
    """Somebody who is in no repository."""
    return Project(home)


@pytest.fixture
def share(home):
    return home / ".local/share"


def states(answer):
    return {item["path"]: item["state"] for item in answer["files"]}


def faults(answer):
    return {check["name"]: check["fault"] for check in answer["checks"] if check["consequence"]}


@pytest.mark.slow
def test_links_everything_and_repeats_safely(user, share, installed):
    first = states(user.passes("setup"))
    shipped = [path for path in installed.glob("share/**/*") if path.is_file() and path.suffix != ".json"]
    assert first == {str(share / path.relative_to(installed / "share")): "linked" for path in shipped}
    assert (share / PAGE).resolve() == (installed / "share" / PAGE).resolve()
    assert states(user.passes("setup")) == dict.fromkeys(first, "present")


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["file", "link", "dangling link", "link into dotfiles", "directory"])
def test_leaves_alone_what_is_not_ours(user, share, home, kind):
    theirs = share / PAGE
    theirs.parent.mkdir(parents=True)
    user.write({"mine": "mine", f"dotfiles/share/{PAGE}": "mine"})
    targets = {"link": "mine", "dangling link": "gone", "link into dotfiles": f"dotfiles/share/{PAGE}"}
    if kind in targets:
        theirs.symlink_to(home / targets[kind])
    elif kind == "file":
        theirs.write_text("mine")
    else:
        theirs.mkdir()
    before = theirs.lstat()
    answer = user.passes("setup")
    assert [path for path, state in states(answer).items() if state != "linked"] == [str(theirs)]
    assert any(str(theirs) in note for note in answer["notes"])
    user.passes("setup", "--remove")
    assert (theirs.lstat().st_ino, theirs.lstat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    assert (home / "mine").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("is_there", [True, False])
def test_takes_over_the_link_of_an_earlier_installation(user, share, home, installed, is_there):
    if is_there:
        user.write({"old/bin/git-lot": "", f"old/share/{PAGE}": "old"})
    (share / PAGE).parent.mkdir(parents=True)
    (share / PAGE).symlink_to(home / "old/share" / PAGE)
    user.passes("setup")
    assert (share / PAGE).resolve() == (installed / "share" / PAGE).resolve()


@pytest.mark.slow
def test_remove_takes_only_the_links(user, share, installed):
    made = states(user.passes("setup"))
    assert states(user.passes("setup", "--remove")) == dict.fromkeys(made, "removed")
    assert [path for path in share.rglob("*") if not path.is_dir()] == []
    assert (installed / "share" / PAGE).is_file()
    assert user.passes("setup", "--remove")["files"] == []


@pytest.mark.slow
def test_an_installation_in_the_data_home_keeps_its_files(user, installed, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(installed / "share"))
    assert set(states(user.passes("setup")).values()) == {"present"}
    assert user.passes("setup", "--remove")["files"] == []


@pytest.mark.slow
def test_links_no_page_that_man_finds_already(user, share, installed, monkeypatch):
    monkeypatch.setenv("PATH", str(installed / "bin"), prepend=os.pathsep)
    user.passes("setup")
    assert not (share / "man").exists()
    assert (share / "bash-completion/completions/git-lot").is_file()


@pytest.mark.slow
def test_the_line_that_it_prints_makes_man_look(user, home, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "my data"))
    [note] = [note for note in user.passes("setup")["notes"] if "MANPATH" in note]
    found = user.run("sh", "-c", f"{note[note.index('export') :]}; man -w git-lot")
    assert found.stdout.strip().endswith(PAGE)


@pytest.mark.slow
def test_a_data_home_that_is_no_directory(user):
    user.write({".local/share": ""}).stops("storage", "setup")


@pytest.mark.slow
def test_says_what_a_bare_machine_lacks(user, user_bin, monkeypatch):
    (user_bin / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(user_bin))
    assert set(faults(user.passes("setup"))) == {"git-lfs", "bubblewrap", "ssh-keygen", "man"}
    assert "lfs-missing" in user.run("git-lot-setup").stdout


@pytest.mark.slow
def test_lfs_must_be_set_up_too(user):
    assert "git lfs install" in faults(user.passes("setup"))["git-lfs"]
    user.git("lfs", "install", "--skip-repo")
    assert "git-lfs" not in faults(user.passes("setup"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "status"),
    [("2.38.5", 4), ("2.9.0", 4), (None, 4), ("2.39.5 (Apple Git-154)", 0), ("3.0.0", 0)],
)
def test_git_must_be_new_enough(user, user_bin, share, monkeypatch, version, status):
    if version:
        user.write({".local/bin/git": script(f"echo 'git version {version}'")})
    monkeypatch.setenv("PATH", str(user_bin))
    done = user.run("git-lot-setup", check=False)
    assert (done.returncode, "2.39 or later" in done.stderr) == (status, bool(status))
    assert (share / PAGE).is_file()
