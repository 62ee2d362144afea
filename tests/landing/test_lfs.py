"""LFS content arrives before the commits that point to it, or nothing moves."""

import os
import socket
import subprocess
from pathlib import Path

import pytest
from landing.releasing import LFS, lot_on, move_target, picky, plain_on, refs, tip
from support import ROOT, gated, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/lfs-server", "git-lfs")]

SERVE = """\
import sys
from giftless.wsgi_entrypoint import app
from werkzeug.serving import make_server
make_server("127.0.0.1", 0, app, threaded=True, fd=int(sys.argv[1])).serve_forever()
"""


@pytest.fixture(autouse=True)
def lfs_is_set_up(project):
    project.git("lfs", "install", "--skip-repo")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts giftless on loopback, with `read_write` or `read_only` for everybody. Gives its URL."""
    python, servers = ROOT / ".tools/lfs-server/bin/python", []
    assert python.exists(), "install tests/landing/lfs-server.txt in a virtualenv at .tools/lfs-server"
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("GIT_TERMINAL_PROMPT", "0")

    def start(access):
        config = f"AUTH_PROVIDERS: ['giftless.auth.allow_anon:{access}']"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = subprocess.Popen(
                [python, "-c", SERVE, str(listener.fileno())],
                cwd=tmp_path,
                env=os.environ | {"GIFTLESS_CONFIG_STR": config},
                pass_fds=[listener.fileno()],
            )
            servers.append(server)
            wait_for((tmp_path / "lfs-storage").exists)
            return f"http://127.0.0.1:{listener.getsockname()[1]}/team/project"

    yield start
    for server in servers:
        server.terminate()
        server.wait()


def lfs_config(url):
    return {".lfsconfig": f"[lfs]\nurl = {url}\n"}


def stored(project):
    return [path for path in (project / ".git/lfs/objects").rglob("*") if path.is_file()]


@pytest.mark.parametrize("url", ["absolute", "relative", "file"])
def test_content_reaches_a_file_remote_and_the_gate(project, url):
    project.publish(gated("grep -q content data/b.bin") | LFS)
    remote = project.remote
    lot_on(project, "topic", {"data/b.bin": "first content"}, {"data/b.bin": "last content"})
    move_target(project, {"c": "c"})
    urls = {"relative": os.path.relpath(remote.root, project.root), "file": remote.root.as_uri()}
    project.git("remote", "set-url", "origin", urls.get(url, str(remote.root)))
    assert project.passes("land", "--dry-run")["lfs_objects"] == 2
    assert not (remote / "lfs/objects").exists()
    project.passes("land", cwd=project / "data")
    project.git("remote", "set-url", "origin", str(remote.root))
    fresh = project.clone("fresh")
    assert (fresh / "data/b.bin").read_text() == "last content"
    fresh.git("switch", "-q", "--detach", "HEAD^")
    assert (fresh / "data/b.bin").read_text() == "first content"


def test_content_reaches_a_real_server_whatever_the_workspace_says(project, serve, tmp_path):
    project.publish(picky() | LFS | lfs_config(serve("read_write")))
    lot_on(project, "topic", {"b.bin": "content"})
    project.write(lfs_config((tmp_path / "elsewhere").as_uri())).passes("land")
    assert [path.read_text() for path in (tmp_path / "lfs-storage/team/project").iterdir()] == ["content"]
    assert (project.clone("fresh") / "b.bin").read_text() == "content"


def test_a_refused_upload_moves_no_ref(project, serve):
    project.publish(picky() | LFS | lfs_config(serve("read_only")))
    lot_on(project, "topic", {"b.bin": "content"})
    before = refs(project.remote)
    project.stops("lfs-missing", "land")
    assert refs(project.remote) == before


def test_an_untracked_lfsconfig_or_a_tracking_ref_keeps_no_content_back(project, tmp_path):
    project.publish(picky() | LFS)
    lot_on(project, "topic", {"b.bin": "content"})
    project.git("push", "-q", "--no-verify", "origin", "topic")
    project.git("init", "-q", "--bare", str(tmp_path / "elsewhere"))
    project.write(lfs_config((tmp_path / "elsewhere").as_uri())).passes("land")
    assert (project.clone("fresh") / "b.bin").read_text() == "content"


def test_content_of_a_forks_lot_is_carried_upstream(project):
    project.publish(picky() | LFS)
    fork, maintainer = project.clone("fork.git", "--bare"), project.clone("maintainer")
    project.git("remote", "add", "fork", str(fork.root))
    project.git("config", "remote.pushDefault", "fork")
    lot_on(project, "topic", {"a [b], c.bin": "first"}, {"a [b], c.bin": "last"})
    project.passes("land", "--review")
    assert not (project.remote / "lfs/objects").exists()
    maintainer.git("remote", "add", "-f", "fork", str(fork.root))
    assert maintainer.passes("land", "--batch", "fork/topic")["lfs_objects"] == 2
    assert len([path for path in (project.remote / "lfs/objects").rglob("*") if path.is_file()]) == 2
    assert (project.clone("fresh") / "a [b], c.bin").read_text() == "last"


@pytest.mark.parametrize("fault", ["missing", "damaged", "no git-lfs"])
def test_content_that_cannot_be_sent_moves_no_ref(project, fault, tmp_path, monkeypatch):
    # The gate does not see the file, so only the landing can notice.
    project.publish(picky(gate='inputs = ["check.sh"]') | LFS)
    lot_on(project, "topic", {"b.bin": "content"})
    before = refs(project.remote)
    (content,) = stored(project)
    if fault == "no git-lfs":
        programs = tmp_path / "programs"
        programs.mkdir()
        directories = [Path(directory) for directory in reversed(os.get_exec_path())]
        found = {path.name: path for directory in directories for path in directory.glob("*")}
        for name in found.keys() - {"git-lfs"}:
            (programs / name).symlink_to(found[name])
        monkeypatch.setenv("PATH", str(programs))
        monkeypatch.setenv("GIT_EXEC_PATH", str(programs))
    else:
        content.unlink()
        (project / "b.bin").unlink()
        if fault == "damaged":
            content.write_text("CONTENT")
    project.stops("lfs-missing", "land")
    assert refs(project.remote) == before


def test_a_thousand_files_arrive(project):
    project.publish(picky() | LFS)
    files = {f"data/{number}.bin": f"content {number}" for number in range(1001)}
    plain_on(project, "topic", files)
    assert project.passes("land", "--adopt")["lfs_objects"] == len(files)
    arrived = {path.read_text() for path in (project.remote / "lfs/objects").rglob("*") if path.is_file()}
    assert (arrived, tip(project.remote)) == (set(files.values()), tip(project, "topic"))
