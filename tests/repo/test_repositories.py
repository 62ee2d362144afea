"""The whole path, in each kind of repository that people have."""

import os
import shutil

import pytest
from support import Project, gated, script

pytestmark = pytest.mark.slow

FILES = gated("grep -q good src/code && test -e docs/page") | {"src/code": "good\n", "docs/page": "x\n"}


def goes_through(project, files=None):
    project.write({"src/code": "bad\n"}).stops("exit-status", "verify")
    project.write({"src/code": "good too\n"} | (files or {}))
    tree = project.passes("verify")["tree"]
    assert project.passes("done", "-m", "Work", cwd=project / "src")["tree"] == tree
    assert project.git("status", "--porcelain") == ""
    project.passes("land")
    assert project.remote.git("rev-parse", "main^{tree}") == tree
    assert project.remote.git("show", "main:docs/page") == "x"


@pytest.fixture
def origin(project):
    project.commit()
    project.publish(FILES)
    project.remote.git("config", "uploadpack.allowFilter", "true")
    return project


def clone(origin, tmp_path, *options):
    origin.git("clone", "-q", *options, f"file://{origin.remote.root}", str(tmp_path / "a clone"))
    return Project(tmp_path / "a clone")


@pytest.mark.parametrize(
    "options",
    [
        "--depth=1",
        "--filter=blob:none",
        "--filter=tree:0",
        "--shared",
        "--separate-git-dir=../apart.git",
        "-c core.autocrlf=true",
    ],
)
def test_clones(origin, tmp_path, options):
    goes_through(clone(origin, tmp_path, *options.replace("..", str(tmp_path)).split()))


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
@pytest.mark.parametrize("options", [[], ["--filter=blob:none"]])
def test_a_sparse_checkout(origin, tmp_path, index, options):
    origin.publish(
        {".lot/contract.toml": FILES[".lot/contract.toml"].replace("\n[", 'frozen = ["docs/"]\n[')}
    )
    sparse = clone(origin, tmp_path, "--sparse", *options)
    sparse.git("sparse-checkout", "set", index, "src")
    goes_through(sparse)
    assert not (sparse / "docs").exists()
    sparse.write({"docs/page": "changed"}).stops("frozen-path", "verify")


@pytest.mark.parametrize(
    "setting", ["core.splitIndex=true", "index.version=4", "feature.manyFiles=true", "core.symlinks=false"]
)
def test_index_settings(origin, setting):
    origin.git("config", *setting.split("="))
    origin.git("update-index", "--force-write-index")
    goes_through(origin)


@pytest.mark.needs(".tools/current-git")
def test_reftable(origin, tmp_path, current_git):
    goes_through(clone(origin, tmp_path, "--ref-format=reftable"))


def test_a_linked_worktree(origin, tmp_path, sandbox):
    origin.git("worktree", "add", "-q", str(tmp_path / "linked"))
    goes_through(Project(tmp_path / "linked"))


def test_a_linked_worktree_inside_the_main_one(origin, sandbox):
    origin.git("worktree", "add", "-q", "trees/inner")
    goes_through(Project(origin / "trees/inner"))


def test_a_worktree_of_a_bare_clone(origin, tmp_path, sandbox):
    bare = clone(origin, tmp_path, "--bare")
    bare.git("worktree", "add", "-q", str(tmp_path / "linked"))
    linked = Project(tmp_path / "linked")
    linked.git("remote", "set-url", "origin", str(origin.remote.root))
    goes_through(linked)


def test_a_detached_head(origin):
    origin.git("switch", "-q", "--detach")
    goes_through(origin)
    assert origin.git("branch", "--show-current") == ""


def test_a_moved_repository_keeps_its_runs(origin, tmp_path):
    here = clone(origin, tmp_path)
    here.write({"b": ""}).passes("verify")
    moved = Project(shutil.move(here.root, tmp_path / "moved"))
    assert moved.passes("verify").ran == []
    goes_through(moved)


def test_file_mode_false_keeps_the_indexed_modes(origin):
    origin.git("config", "core.fileMode", "false")
    (origin / "check.sh").chmod(0o644)
    (origin / "a.txt").chmod(0o755)
    goes_through(origin)
    assert origin.git("diff", "--name-only", "HEAD~") == "src/code"


def test_names_that_differ_in_case(origin):
    origin.git("config", "core.ignoreCase", "true")
    origin.git("mv", "a.txt", "A.TXT")
    goes_through(origin)
    assert origin.git("diff", "--no-renames", "--name-status", "HEAD~").startswith("A\tA.TXT\nD\ta.txt")


def test_odd_names(origin, sandbox):
    names = [
        "a b",
        "new\nline",
        "tab\t",
        '"quoted"',
        "caf\udce9/\udcff",
        "-rf",
        ":(top)x",
        "[bold]*",
        "back\\slash",
    ]
    origin.git("switch", "-qc", "caf\udce9")
    goes_through(origin, dict.fromkeys(names, "1"))
    goes_through(origin, dict.fromkeys(names, "2"))
    goes_through(origin, dict.fromkeys(names))
    assert origin.run("git", "lot", "show").stdout


def test_sha256_is_refused_by_name(local, tmp_path):
    local.git("init", "-q", "--object-format=sha256", str(tmp_path / "new"))
    answer = Project(tmp_path / "new").stops("unsupported-repository", "verify")
    assert "SHA-256" in answer["problems"][0]["message"]


def test_outside_a_repository(tmp_path):
    assert Project(tmp_path).stops("not-a-repository", "verify").exit_code == 4


def test_a_cache_inside_the_workspace_is_refused(origin):
    origin.stops("storage", "verify", env=os.environ | {"GIT_LOT_CACHE_DIR": str(origin / "cache")})
    assert not (origin / "cache").exists()


@pytest.fixture
def with_submodule(project, tmp_path):
    library = Project(tmp_path / "library")
    project.git("init", "-q", str(library.root))
    library.commit({"code": "good\n"})
    library.git("tag", "v2")
    project.git("submodule", "add", "-q", str(library.root), "lib")
    project.git("config", "submodule.lib.ignore", "all")
    project.publish(gated("grep -q good lib/code && git -C lib describe --tags && touch lib/stray"))
    return project


def test_a_gate_reads_a_submodule_at_its_commit(with_submodule, sandbox):
    project, library = with_submodule, Project(with_submodule / "lib")
    project.passes("verify")
    library.write({"code": "bad\n"})
    project.stops("dirty-submodule", "verify")
    library.commit()
    project.stops("exit-status", "verify")
    moved = library.commit({"code": "good again\n"})
    project.passes("done", "-m", "Move the library")
    assert project.git("rev-parse", "HEAD:lib") == moved
    assert project.git("status", "--porcelain", "--ignore-submodules=none") == ""


def test_a_submodule_that_was_never_initialised_stays_empty(with_submodule):
    other = with_submodule.clone("other")
    other.stops("exit-status", "verify")
    other.git("submodule", "update", "-q", "--init")
    other.passes("verify")


def test_a_removed_submodule_is_gone_for_the_gate(with_submodule):
    with_submodule.passes("verify")
    with_submodule.git("rm", "-q", "lib")
    with_submodule.stops("exit-status", "verify")


@pytest.mark.parametrize("name", ["trunk", "master"])
def test_the_target_is_the_remotes_head(project, name):
    project.commit(gated())
    project.git("push", "-q", "origin", f"HEAD:{name}")
    project.remote.git("symbolic-ref", "HEAD", f"refs/heads/{name}")
    assert project.clone("other").passes("verify")["target"] == f"origin/{name}"


def test_the_contract_names_the_target_and_work_can_not_rename_it(project):
    project.publish(gated("exit 1", contract='target = "develop"'))
    project.git("push", "-q", "origin", "HEAD:develop")
    project.git("switch", "-qc", "mine")
    project.commit(gated("exit 0", contract='target = "mine"') | {"check.sh": script("true")})
    assert project.stops("frozen-path", "verify")["target"] == "origin/develop"
