"""A gate's `build` commands."""

import pytest
from support import gated, script

MAKEFILE = """\
all: $(patsubst src/%,dist/%,$(wildcard src/*))
dist/%: src/%
\t@mkdir -p dist && cp $< $@ && echo $< >> {built}
"""


@pytest.fixture
def built(tmp_path):
    """Gives the sources that were compiled since it was last asked."""

    def sources():
        names = (tmp_path / "built").read_text().split()
        (tmp_path / "built").write_text("")
        return sorted(names)

    return sources


def publish(project, tmp_path, body):
    files = {"Makefile": MAKEFILE.format(built=tmp_path / "built"), "src/a": "good", "src/b": "good"}
    project.publish(gated(body, gate='build = "make"') | files | {".gitignore": "dist/\n"})
    project.passes("verify")


def test_a_build_is_incremental_and_never_stale(project, sandbox, tmp_path, built):
    publish(
        project, tmp_path, "grep -q good dist/a && test -e dist/b && test ! -e dist/own && touch dist/own"
    )
    assert built() == ["src/a", "src/b"]
    project.write({"src/a": "evil"}).stops("exit-status", "verify")
    assert built() == ["src/a"]
    project.write({"src/a": "good too"}).passes("verify")
    assert built() == ["src/a"]
    project.write({"src/b": None}).stops("exit-status", "verify")
    assert not (project / "dist").exists()


def test_a_product_that_the_gate_changed_is_built_again(project, tmp_path):
    publish(project, tmp_path, "grep -q good dist/a && echo spoilt > dist/a")
    project.write({"a.txt": "two"}).passes("verify")


def test_a_product_that_the_recipe_no_longer_makes_is_gone(project, tmp_path):
    publish(project, tmp_path, "test -e dist/b")
    project.write({"Makefile": "all:\n"}).stops("exit-status", "verify")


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
