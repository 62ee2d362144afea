import os
import shutil

import pytest
from runners.environments.samples import (
    SOURCE,
    checked,
    contents,
    package,
    python_project,
    side_commit,
    wheel,
)
from support import BROKEN_CALC, Project, script

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.needs(".tools/node", "npm")]
WANTS_VERSION = "import dep; assert dep.VERSION == int(open('a.txt').read())"


def locked_python(tmp_path, version):
    """The files of a uv project whose gate passes only with this version of its dependency."""
    more = f'dependencies = ["dep"]\n[tool.uv.sources]\ndep.path = "{wheel(tmp_path, "dep", version)}"'
    files = python_project(f'dep && python -c "{WANTS_VERSION}"', more=more) | {"a.txt": str(version)}
    draft = Project(tmp_path / f"draft{version}").write(files)
    draft.run("uv", "lock", "-q")
    return files | {"uv.lock": (draft / "uv.lock").read_text()}


def locked_node(tmp_path, tool, version):
    dep = Project(tmp_path / f"dep{version}")
    dep.write({"package/package.json": package("dep"), "package/index.js": f"module.exports = {version};"})
    dep.run("tar", "czf", "dep.tgz", "package")
    archive = f"vendor/dep{version}.tgz"
    files = checked('test "$(node -p \'require("dep") + ""\')" = "$(cat a.txt)"') | {
        "package.json": package("app", dependencies={"dep": f"file:{archive}"}),
        archive: (dep / "dep.tgz").read_bytes(),
        "a.txt": str(version),
    }
    draft = Project(tmp_path / f"draft{version}").write(files)
    draft.run(tool, "install")
    lockfile = {"npm": "package-lock.json", "pnpm": "pnpm-lock.yaml"}[tool]
    return files | {lockfile: (draft / lockfile).read_text()}


@pytest.mark.slow
def test_a_commit_with_another_uv_lockfile_gets_its_own_virtualenv(project, tmp_path):
    project.publish(locked_python(tmp_path, 1))
    project.run("uv", "sync", "-q")
    before = contents(project / ".venv")
    second = locked_python(tmp_path, 2)
    project.passes("verify", "--commit", side_commit(project, second))
    assert contents(project / ".venv") == before

    # With the wheel gone, only the kept result can serve; and it must load each commit's own code.
    (tmp_path / "dep-2-py3-none-any.whl").unlink()
    project.passes("verify", "--commit", side_commit(project, second | {"b.txt": ""}))
    project.stops("exit-status", "verify", "--commit", side_commit(project, second | {SOURCE: BROKEN_CALC}))


def test_a_fresh_clone_is_prepared_and_left_as_it_was(project, home, tmp_path):
    # A release of the project that something else depends on is no environment for it.
    Project(home).write({".local/lib/python3.11/site-packages/calc-0.dist-info/METADATA": ""})
    contract = f'[gates.check]\nrun = ["python", "-c", "{WANTS_VERSION}"]\n'
    project.publish(locked_python(tmp_path, 1) | {".lot/contract.toml": contract})
    project.write({"b.txt": ""}).passes("verify")
    assert not (project / ".venv").exists()


@pytest.mark.parametrize("tool", ["npm", "pnpm"])
@pytest.mark.slow
def test_a_commit_with_another_node_lockfile_gets_its_own_modules(project, tmp_path, tool):
    project.publish(locked_node(tmp_path, tool, 1))
    shutil.copytree(tmp_path / "draft1/node_modules", project / "node_modules", symlinks=True)
    before = contents(project / "node_modules")
    project.passes("verify", "--commit", side_commit(project, locked_node(tmp_path, tool, 2)))
    assert contents(project / "node_modules") == before


def test_another_lockfile_with_no_tool_for_it_is_stale(project, monkeypatch):
    path = [entry for entry in os.get_exec_path() if not shutil.which("bun", path=entry)]
    monkeypatch.setenv("PATH", os.pathsep.join(path))
    lock, bumped = '{"packages": {}}\n', '{"packages": {"dep": ["dep@2.0.0", "", {}, ""],},}'
    project.publish(checked("true") | {"bun.lock": lock, "node_modules/dep/x": ""})
    answer = project.stops(
        "environment-stale", "verify", "--commit", side_commit(project, {"bun.lock": bumped})
    )
    assert answer["verdict"] == "error"
    project.passes("verify", "--commit", side_commit(project, {"bun.lock": lock.replace("\n", "\r\n")}))
    for text, message in [(bumped, "dep is"), (f"<<<<<<< ours\n{lock}", "can't be read")]:
        answer = project.write({"bun.lock": text}).stops("environment-stale", "verify")
        assert message in answer["problems"][0]["message"]


def declared(tmp_path, makes, body, contract=""):
    files = checked(body, contract=contract, gate='prepare = "./prepare.sh"')
    ignored = {".gitignore": "deps/\ndist/\n", "deps.lock": "1"}
    return files | ignored | {"prepare.sh": script(f"echo >> {tmp_path}/count\n{makes}")}


def test_a_declared_prepare_runs_once_for_each_lockfile(project, tmp_path):
    makes = "mkdir deps dist; cp deps.lock deps/version; cp a.txt dist/built"
    body = "cmp deps.lock deps/version && test ! -e dist"
    project.publish(declared(tmp_path, makes, body, 'borrow = ["deps/"]'))
    for files in ({"a.txt": "two"}, {"a.txt": "three"}, {"deps.lock": "2"}, {"deps.lock": "1", "b.txt": ""}):
        project.write(files).passes("verify")
    assert (tmp_path / "count").read_text() == "\n" * 2

    project.write({"deps/version": "1"}).passes("verify")
    project.passes("verify", "--commit", side_commit(project, {"deps.lock": "3"}))
    assert (tmp_path / "count").read_text() == "\n" * 3


def test_a_prepare_that_makes_nothing_to_keep_runs_every_time(project, tmp_path):
    project.publish(declared(tmp_path, "mkdir dist; cp a.txt dist/built", "cmp a.txt dist/built"))
    for text in ("two", "three"):
        project.write({"a.txt": text}).passes("verify")


def test_a_failed_prepare_is_an_error_and_is_not_kept(project, tmp_path):
    makes = f"mkdir deps; touch deps/half; test -e {tmp_path}/online && touch deps/whole"
    project.publish(declared(tmp_path, makes, "test -e deps/whole", 'borrow = ["deps/"]'))
    project.write({"a.txt": "two"}).stops("prepare-failed", "verify")
    (tmp_path / "online").touch()
    project.passes("verify")


def test_a_linked_worktree_does_not_borrow_for_another_lockfile(project, tmp_path):
    project.publish(locked_node(tmp_path, "npm", 1))
    shutil.copytree(tmp_path / "draft1/node_modules", project / "node_modules")
    project.git("worktree", "add", "-q", "-b", "side", str(tmp_path / "linked"))
    Project(tmp_path / "linked").write(locked_node(tmp_path, "npm", 2)).passes("verify")
