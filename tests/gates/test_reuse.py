import pytest
from support import gated, script


def why(answer):
    return answer["gates"][0]["why"]


def test_a_pass_is_reused_by_either_name_of_the_command(project):
    project.publish(gated())
    assert why(project.passes("verify")) == "first run"
    assert project.passes("verify").ran == []
    assert "reused" in project.run("git-lot-verify").stdout
    assert why(project.write({"a.txt": "two"}).passes("verify")) == "the tree changed: a.txt"
    assert project.write({"a.txt": "one\n"}).passes("verify").ran == []


def test_a_failure_runs_again_and_the_latest_run_wins(project, tmp_path):
    project.publish(gated(f"test ! -e {tmp_path}/broken"))
    project.write({"a.txt": "two"}).passes("verify")
    (tmp_path / "broken").touch()
    project.stops("exit-status", "verify", "--no-cache")
    assert why(project.stops("exit-status", "done", "-m", "x")) == "it failed last time"
    (tmp_path / "broken").unlink()
    project.passes("done", "-m", "x")


@pytest.mark.slow
@pytest.mark.needs("bubblewrap")
@pytest.mark.parametrize("what", ["environment", "program", "sandbox mode"])
def test_it_says_why_a_gate_ran_again(project, home, monkeypatch, what):
    project.publish({".lot/contract.toml": '[gates.g]\nrun = "tool"\nenv = ["LEVEL"]\n'})
    project.write({str(home / "tool"): script("true")})
    project.git("config", "--global", "lot.command.tool", str(home / "tool"))
    project.git("config", "lot.sandbox", "bubblewrap")
    project.passes("verify")
    monkeypatch.setenv("UNRELATED", "1")
    assert project.passes("verify").ran == []
    if what == "environment":
        monkeypatch.setenv("LEVEL", "2")
    elif what == "program":
        project.write({str(home / "tool"): script("true; true")})
    else:
        project.git("config", "lot.sandbox", "none")
    named = {"environment": ": LEVEL", "program": f": {home}/tool"}.get(what, "")
    assert why(project.passes("verify")) == f"the {what} changed{named}"


def test_inputs_cut_the_tree(project):
    contract = '[gates.api]\nrun = "./check.sh"\ncwd = "api"\ninputs = ["/api/", "libs/", "!*.md"]\n'
    check = script("cd ..; find . -name .git -prune -o -type f -print | sort")
    project.publish(
        {".lot/contract.toml": contract, "api/check.sh": check, "libs/x": "", "web/y": "", "api/a.md": ""}
    )
    project.passes("verify")
    assert project.run("git", "lot", "show", "--log", "api").stdout.split() == ["./api/check.sh", "./libs/x"]
    answer = project.write({"web/y": "2", "api/a.md": "2"}).passes("verify")
    assert (answer.ran, answer["unseen"]) == ([], ["api/a.md", "web/y"])
    project.git("gc", "-q", "--prune=now")
    assert project.write({"libs/x": "2"}).passes("verify").ran == [("api", "candidate")]


def test_some_gates_are_no_verdict_for_done(project):
    project.publish({".lot/contract.toml": 'gates.good.run = "true"\ngates.bad.run = "false"'})
    assert project.write({"a": ""}).passes("verify", "--gate", "good")["partial"]
    assert project.passes("status")["last_verdict"] is None
    project.stops("exit-status", "done", "-m", "x")
    assert project.stops("usage", "verify", "--gate", "typo").exit_code == 2
