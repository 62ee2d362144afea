"""Go's test cache answers for a package only where its result can't have changed."""

import json

import pytest
from support import script

pytestmark = [pytest.mark.slow, pytest.mark.needs("go")]

# `TestMain` notes each real run, where Go's log does not see it.
TESTS = """package NAME
import ("os"; "testing"; IMPORTS)
func TestMain(m *testing.M) {
	notes, _ := os.OpenFile(os.Getenv("HOME") + "/ran", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0600)
	notes.WriteString("NAME ")
	os.Exit(m.Run())
}
func TestIt(t *testing.T) { BODY }
"""


def package(name, body="", imports="", more=""):
    tests = TESTS.replace("NAME", name).replace("IMPORTS", imports).replace("BODY", body)
    return {f"{name}/code.go": f"package {name}\n", f"{name}/code_test.go": tests + more}


def edit(name, number):
    code = (
        f"var Number = {10**number}\nfunc init() {{ println(Number) }}\n"  # The linker drops what is unused.
    )
    return {f"{name}/code.go": f"package {name}\n{code}"}


def gate(command):
    return {".lot/contract.toml": f'[gates.test]\nrun = "{command}"\n'}


FILES = {"go.mod": "module m\ngo 1.21\n", "README.md": "a"} | package("busy") | package("calm")


@pytest.fixture
def ran(project, home):
    """Verifies an edit, and gives the packages whose tests really ran."""

    def verify(files, *options, verdict="pass"):
        (home / "ran").write_text("")
        assert project.write(files).lot("verify", *options)["verdict"] == verdict
        return sorted((home / "ran").read_text().split())

    return verify


def test_only_changed_packages_run_until_no_cache_or_the_next_day(project, ran, sandbox, tmp_path):
    project.publish(FILES)
    assert ran(edit("busy", 1)) == ["busy", "busy", "calm"]
    assert ran(edit("busy", 2) | {"README.md": "b"}) == ["busy"]
    assert ran({}, "--no-cache") == ["busy", "busy", "calm", "calm"]
    (file,) = (tmp_path / "cache").rglob("records/go-*")
    setting, runs = json.loads(file.read_text())
    runs["inputs"]["begun"] -= 25 * 3600
    file.write_text(json.dumps([setting, runs]))
    assert ran(edit("busy", 3)) == ["busy", "calm"]


@pytest.mark.parametrize(
    ("path", "more", "body"),
    [
        ("calm/x", "var data, _ = os.ReadFile(string(rune(120)))", 'if string(data) != "ok" { t.Fail() }'),
        ("calm/x", "", "if s, _ := os.Stat(string(rune(120))); s.Size() != 2 { t.Fail() }"),
        ("HOME/x", "", 'if s, _ := os.ReadFile(os.Getenv("HOME") + "/x"); len(s) != 2 { t.Fail() }'),
    ],
)
def test_a_run_depends_on_what_a_cached_package_read(project, ran, home, path, more, body):
    path = path.replace("HOME", str(home))
    project.publish(FILES | package("calm", body, more=more) | {path: "ok"})
    ran(edit("busy", 1))
    assert ran(edit("busy", 2)) == ["busy"]
    assert "calm" in ran({path: "bad"}, verdict="fail")


def test_packages_that_may_start_a_program_or_call_a_server_always_run(project, ran, monkeypatch):
    monkeypatch.setenv("CGO_ENABLED", "0")
    project.publish(FILES | package("starts", imports='_ "os/exec"') | package("calls", imports='_ "net"'))
    ran(edit("busy", 1))
    assert ran(edit("busy", 2)) == ["busy", "calls", "starts"]
    ran({"calm/code.go": 'package calm\nimport _ "os/exec"\n'})
    assert "calm" in ran(edit("busy", 3))


@pytest.mark.parametrize("command", ["go test -count=1 ./...", "go test -p 1 ./...", "./check.sh"])
def test_other_gates_run_every_package(project, ran, command):
    project.publish(FILES | gate(command) | {"check.sh": script("go test ./...")})
    ran(edit("busy", 1))
    assert ran(edit("busy", 2)) == ["busy", "calm"]


def test_a_failure_keeps_the_cache_but_its_retry_runs_all(project, ran):
    project.publish(FILES | package("busy", "if Number == 100 { t.Fail() }") | edit("busy", 0))
    ran(edit("busy", 1))
    assert "calm" not in ran(edit("busy", 2), verdict="fail")
    assert "calm" in ran({}, verdict="fail")
    assert ran(edit("busy", 3)) == ["busy"]


def test_a_long_suite_shares_its_results_with_the_replay(project, ran):
    project.publish(FILES | package("slow", "time.Sleep(3e9)", '"time"; _ "m/busy"'))
    ran({})
    assert ran(package("busy", "t.Log()") | edit("busy", 1)) == ["busy", "busy", "slow"]


def test_a_long_suite_still_stops_at_a_failure(project, ran, home, monkeypatch):
    monkeypatch.setenv("GOMAXPROCS", "1")  # One package at a time.
    project.git("config", "--global", "lot.env", "GOMAXPROCS")
    project.publish(FILES | package("slow", "time.Sleep(3e9)", '"time"') | package("tail"))
    ran({})
    later = 'func TestLater(t *testing.T) { os.Mkdir(os.Getenv("HOME") + "/later", 0700) }\n'
    new = package("added", "t.Fail()", more=later) | edit("slow", 1) | edit("tail", 1)
    assert "tail" not in ran(new, verdict="fail")
    assert not (home / "later").exists()
    assert "calm" not in ran(package("added"))


def test_a_quick_run_brings_the_record_of_reach_up_to_date(project, ran):
    project.publish(FILES | gate("go test -count=1 ./..."))
    ran({})
    assert ran(edit("busy", 1), "--quick") == ["busy"]
    assert ran(edit("calm", 1), "--quick") == ["calm"]
