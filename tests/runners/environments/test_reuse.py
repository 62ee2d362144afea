import os
import shutil

import pytest
from runners.environments.samples import checked, install, wheel
from support import wait_for

pytestmark = pytest.mark.needs("cargo", "cc")

MODULES = {f"node_modules/{name}/lib/index.js": "good" for name in ("dep", "other", "third")}
DEP = "node_modules/dep/lib/index.js"


def test_reuse_ends_when_a_borrowed_file_changes_and_the_gate_sees_the_change(project, sandbox):
    project.publish(checked(f"grep good {DEP}") | MODULES)
    assert project.write({"a.txt": "two\n"}).passes("verify").ran
    assert not project.passes("verify").ran

    before = (project / DEP).stat()
    project.write({DEP: "evil"})
    os.utime(project / DEP, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.stops("exit-status", "verify")

    (project / "node_modules/dep").rename(project / "node_modules/swap")
    (project / "node_modules/other").rename(project / "node_modules/dep")
    assert project.passes("verify").ran

    project.write({DEP: None}).stops("exit-status", "verify")


def test_linking_a_package_elsewhere_does_not_end_reuse_but_editing_it_there_does(project, tmp_path):
    project.publish(checked(f"grep good {DEP}") | MODULES)
    os.link(project / DEP, tmp_path / "in the store")
    project.write({"a.txt": "two\n"}).passes("verify")
    os.link(project / DEP, tmp_path / "elsewhere")
    assert not project.passes("verify").ran
    before = (project / DEP).stat()
    (tmp_path / "elsewhere").write_text("evil")
    os.utime(project / DEP, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.stops("exit-status", "verify")


def test_running_tests_by_hand_or_losing_the_cache_does_not_end_reuse(project, tmp_path):
    project.publish(checked("python -c 'import dep'") | MODULES | {"web/index.js": ""})
    site = install(project, wheel(tmp_path, "dep", 1))
    project.write({"a.txt": "two\n"}).passes("verify")
    project.run(".venv/bin/python", "-m", "compileall", "-q", str(site))
    caches = [f"node_modules/{name}/x" for name in (".vite", ".vite-temp", ".cache")]
    project.write(dict.fromkeys([*caches, "web/node_modules/.vite/x"], ""))
    assert not project.passes("verify").ran
    shutil.rmtree(tmp_path / "cache")
    assert not project.passes("verify").ran
    (site / "dep.py").write_text("raise SystemExit(1)")
    project.stops("exit-status", "verify")


def test_installing_into_a_python_that_is_not_borrowed_ends_reuse(project, home, tmp_path):
    project.publish(checked("true"))
    project.write({"a.txt": "two\n"}).passes("verify")
    site = home / ".local/lib/python3.11/site-packages"
    project.run("uv", "pip", "install", "-q", "--target", str(site), wheel(tmp_path, "dep", 1))
    assert project.passes("verify").ran


def test_a_gate_of_another_toolchain_borrows_nothing(project):
    project.publish(checked("true") | MODULES | {".lot/contract.toml": '[gates.check]\nrun = "cargo -V"\n'})
    project.write({"a.txt": "two\n"}).passes("verify")
    assert not project.write({DEP: "other"}).passes("verify").ran


@pytest.mark.usefixtures("sandbox")
def test_what_a_killed_gate_did_to_its_modules_is_gone_in_the_next_run(project, tmp_path):
    started = tmp_path / "started"
    body = f"""
        grep good {DEP} || exit 1
        test -e {started} || {{ echo evil > {DEP}; touch {started}; sleep 60; }}
    """
    project.publish(checked(body) | MODULES)
    with project.write({"a.txt": "two\n"}).spawn("verify") as command:
        wait_for(started.exists)
        command.kill()
    project.passes("verify")
    assert (project / DEP).read_text() == "good"


def test_the_borrowed_file_or_package_that_ended_reuse_is_named(project, tmp_path):
    project.publish(checked("true") | MODULES)
    install(project)
    project.write({"a.txt": "two\n"}).passes("verify")
    assert project.write({DEP: "other"}).passes("verify")["gates"][0]["why"] == f"'{DEP}' changed"
    project.run("uv", "pip", "install", "-q", wheel(tmp_path, "extra", 1))
    assert project.passes("verify")["gates"][0]["why"].endswith("extra-1.dist-info' is new")


@pytest.mark.usefixtures("sandbox")
def test_a_gate_may_remove_a_borrowed_directory(project):
    project.publish(checked(f"grep good {DEP} && rm -rf node_modules") | MODULES)
    project.write({"a.txt": "two\n"}).passes("verify")
    assert (project / DEP).exists()
