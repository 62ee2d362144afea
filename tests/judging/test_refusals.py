import pytest
from support import PYTEST_PROJECT, belongings, gated, script


@pytest.fixture
def guarded(project):
    files = gated(contract='frozen = ["ci/"]\ntests = ["e2e/"]')
    project.publish(files | {"ci/job.yml": "x", "e2e/case": "x", "e2e/data.bin": "x"})
    return project


def paths(answer, code):
    return {problem["path"] for problem in answer["problems"] if problem["code"] == code}


def test_all_refusals_come_together_before_any_gate(guarded):
    guarded.write(
        {"ci/job.yml": "y", ".lfsconfig": "", ".LOT/x": "", ".git/info/attributes": "check.sh ident\n"}
    )
    guarded.git("update-index", "--assume-unchanged", "e2e/case")
    before = belongings(guarded)
    answer = guarded.lot("verify")
    assert (answer.exit_code, answer["verdict"], answer["gates"]) == (3, "refused", [])
    assert paths(answer, "frozen-path") == {"ci/job.yml", ".lfsconfig", ".LOT/x"}
    assert paths(answer, "index-flag") == {"e2e/case"}
    assert paths(answer, "filter-attribute") == {"check.sh"}
    assert belongings(guarded) == before


def test_both_ends_of_a_rename_count(guarded):
    guarded.git("mv", "ci/job.yml", "job.yml")
    guarded.git("mv", "a.txt", "ci/a\nb.txt")
    assert paths(guarded.lot("verify"), "frozen-path") == {"ci/job.yml", "ci/a\nb.txt"}


@pytest.mark.slow
@pytest.mark.parametrize("committed", [False, True])
def test_the_contract_is_read_from_the_base(project, committed):
    project.publish(gated("exit 1"))
    project.write({".lot/contract.toml": '[gates.check]\nrun = "true"\n'})
    if committed:
        project.commit()
    project.stops("frozen-path", "verify")


def test_replace_refs_and_grafts_do_not_change_the_base(project):
    strict = project.publish(gated("exit 1"))
    project.git("switch", "-q", "--orphan", "lax")
    lax = project.commit(gated("exit 0"))
    project.git("switch", "-q", "main")
    project.git("replace", strict, lax)
    project.write({".git/info/grafts": f"{strict} {lax}\n", "a.txt": "two"})
    project.stops("exit-status", "verify")


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_flag_elsewhere_is_named_and_the_secret_stays_out(guarded, flag):
    guarded.git("update-index", flag, "a.txt")
    commit = guarded.write({"a.txt": "secret", "b": "1"}).passes("done", "-m", "x")
    assert commit["flagged"] == ["a.txt"]
    assert guarded.git("show", "HEAD:a.txt") == "one"
    assert (guarded / "a.txt").read_text() == "secret"
    assert guarded.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize("place", [".gitattributes", "e2e/.gitattributes", ".git/info/attributes", "global"])
@pytest.mark.parametrize("attribute", ["filter=x", "ident", "working-tree-encoding=UTF-8"])
def test_a_conversion_on_a_contract_path_is_refused(guarded, home, place, attribute):
    place = str(home / ".config/git/attributes") if place == "global" else place
    guarded.write({place: f'"case" {attribute}\n'})
    assert paths(guarded.lot("verify"), "filter-attribute") == {"e2e/case"}


@pytest.mark.needs("git-lfs")
def test_a_fixture_may_have_the_attribute_that_the_base_gives_it(guarded):
    guarded.git("lfs", "install", "--local")
    guarded.publish({".gitattributes": "*.bin filter=lfs -text\n", "e2e/data.bin": "content"})
    guarded.write({"e2e/more.bin": "more"}).passes("verify")
    guarded.write({".git/info/attributes": "*.bin filter=other\n"}).stops("filter-attribute", "verify")


@pytest.mark.needs("git-lfs")
def test_lfs_content_is_not_committed_raw(guarded):
    guarded.write({".gitattributes": "big filter=lfs\n", "big": "content"}).stops(
        "lfs-missing", "done", "-m", "x"
    )


def test_a_local_smudge_filter_does_not_reach_the_gate(project):
    project.publish(gated("grep -q good code") | {"code": "good"})
    project.git("config", "filter.x.smudge", "echo good")
    project.write({".gitattributes": "code filter=x\n", "code": "bad"}).stops("exit-status", "verify")


def test_no_gates(project):
    project.publish({"README": "x"})
    assert project.stops("no-gates", "verify").exit_code == 3
    project.publish({".lot/contract.toml": "frozen = []\n"})
    project.stops("no-gates", "verify")


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", ["/etc/hostname", "../../outside.py", "nowhere.py", "test_link.py", "../.venv/t.py", ".."]
)
def test_an_unsafe_test_link(project, target):
    project.publish(PYTEST_PROJECT)
    project.write({".venv/t.py": "def test_x(): pass\n"})
    (project / "tests/test_link.py").symlink_to(target)
    assert paths(project.stops("unsafe-link", "verify"), "unsafe-link") == {"tests/test_link.py"}


def test_a_test_directory_that_is_a_link(project):
    project.publish(PYTEST_PROJECT)
    project.git("mv", "tests", "moved")
    (project / "tests").symlink_to("moved")
    project.stops("unsafe-link", "verify")


def test_a_fixture_may_be_any_link(project):
    project.write(PYTEST_PROJECT)
    (project / "tests/dangling").symlink_to("/nowhere")
    project.publish({})
    project.write({"README": "x"}).passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize("run", ["sh -c true", "/bin/true", "../x", "env true", "uname"])
def test_a_command_must_be_allowed_in_personal_config(project, run):
    project.publish({".lot/contract.toml": f'[gates.g]\nrun = "{run}"\n'})
    hint = project.stops("command-denied", "verify")["problems"][0]["hint"]
    allow = hint.partition(": ")[2].replace("'<absolute path>'", "/bin/true")
    project.run("sh", "-c", allow.replace("--global", "--local"))
    project.stops("command-denied", "verify")
    project.run("sh", "-c", allow)
    project.passes("verify")


def test_allowlist_only(project):
    project.publish({".lot/contract.toml": '[gates.g]\nrun = "true"\n'})
    project.git("config", "--global", "lot.allowlistOnly", "true")
    project.git("config", "lot.allowlistOnly", "false")
    project.stops("command-denied", "verify")
    project.git("config", "--global", "lot.command.true", "false")
    project.stops("exit-status", "verify")


def test_a_program_that_the_work_put_on_path_is_not_used(project, monkeypatch):
    project.publish({".lot/contract.toml": '[gates.g]\nrun = "false"\n'})
    project.write({"bin/false": script("exit 0")})
    monkeypatch.setenv("PATH", f"{project / 'bin'}:bin", prepend=":")
    project.stops("exit-status", "verify")


def test_a_tool_that_is_not_installed(project):
    project.publish({".lot/contract.toml": '[gates.g]\nrun = "python3.99"\n'})
    assert project.stops("command-missing", "verify").exit_code == 4
