"""A gate's `build` commands."""

import pytest
from support import PYTEST_PROJECT, gated, script

# The rule does not list `header`.
MAKEFILE = "OUT = dist\n$(OUT)/a: src\n\tmkdir -p $(OUT) && cat src header > $@\n"
SOURCES = {"Makefile": MAKEFILE, "src": "good\n", "header": "good\n", ".gitignore": "dist/\ntarget/\n"}


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["dist", "target"])
def test_a_build_sees_a_file_that_its_rules_do_not_list(project, folder):
    body = f"! grep evil {folder}/a && test ! -e {folder}/own && touch {folder}/own"
    project.publish(gated(body, gate=f'build = "make OUT={folder}"') | SOURCES)
    project.passes("verify")
    project.write({"header": "evil\n"}).stops("exit-status", "verify")
    project.write({"header": "good too\n"}).passes("verify")


@pytest.mark.slow
@pytest.mark.parametrize("place", ["build", "script", "before pytest"])
def test_a_build_folder_outside_the_checkout_is_built_again(project, sandbox, tmp_path, place):
    make, check = f"make OUT={tmp_path}/out", f"! grep evil {tmp_path}/out/a"
    gates = {
        "build": gated(check, gate=f'build = "{make}"'),
        "script": gated(f"{make} && {check}"),
        "before pytest": PYTEST_PROJECT | gated(f"{make} && pytest && {check}"),
    }
    project.publish(gates[place] | SOURCES)
    project.passes("verify")
    assert project.write({"header": "evil\n"}).lot("verify")["verdict"] == "fail"
    project.write({"header": "good\n", "new": ""}).passes("verify")


def test_a_failing_build_fails_the_gate_with_its_log(project):
    project.publish(gated(gate='build = ["true", "grep -c two a.txt"]'))
    project.stops("exit-status", "verify")
    log = project.run("git", "lot", "show", "--log", "check").stdout
    assert log == "0\ngit lot: 'check' did not run, since its build command 'grep -c two a.txt' failed\n"


def test_a_builds_script_is_protected(project):
    project.publish(
        gated("grep -q one out", gate='build = "./build.sh"') | {"build.sh": script("cp a.txt out")}
    )
    project.write({"a.txt": "two", "build.sh": script("echo one > out")})
    project.stops("original-test-failed", "verify")


def test_a_build_runs_only_allowed_programs(project):
    project.publish(gated(gate='build = "sh -c true"'))
    project.stops("command-denied", "verify")


def test_the_gate_sees_what_the_build_wrote_in_a_borrowed_directory(project, sandbox):
    files = {
        "Makefile": "stamp: a.txt\n\tcp a.txt node_modules/client; touch stamp\n",
        ".gitignore": "node_modules/\nstamp\n",
        "node_modules/client": "stale",
    }
    project.publish(gated("cmp a.txt node_modules/client", gate='build = "make"') | files)
    project.passes("verify")
    project.write({"new": ""}).passes("verify")
    assert (project / "node_modules/client").read_text() == "stale"
