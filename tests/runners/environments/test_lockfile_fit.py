"""What is borrowed must fit the tree's lockfile. Every dependency here is a local archive."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from runners.environments.samples import checked, install, package, python_project, wheel
from support import Project, gated

CHECK = '[gates.check]\nrun = "python3 check.py"\n'


@pytest.fixture
def wheels(tmp_path):
    directory = tmp_path / "wheels"
    directory.mkdir()
    for name, version in [("dep", 1), ("dep", 2), ("dep", 3), ("other", 1), ("windows", 1), ("docs", 1)]:
        wheel(directory, name, version)
    return directory


def lock(project, wheels, *dependencies):
    pyproject = f"""\
[project]
name = "app"
version = "1"
dependencies = {json.dumps([*dependencies, "windows; sys_platform == 'win32'"])}
[dependency-groups]
docs = ["docs"]
[tool.uv]
no-index = true
find-links = ["{wheels}"]
"""
    project.write({"pyproject.toml": pyproject}).run("uv", "lock", "-q")
    return project


@pytest.fixture
def app(project, wheels):
    """A uv project that is synced, and whose gate fails with version 2 of `dep`."""
    lock(project, wheels, "dep==1", "other").run("uv", "sync", "-q")
    check = "import dep, other; assert dep.VERSION != 2"
    project.publish({".gitignore": ".venv\n", ".lot/contract.toml": CHECK, "check.py": check})
    return project


def without(program, monkeypatch, home):
    """Takes one program off PATH, and leaves its neighbours."""
    path = []
    for number, entry in enumerate(map(Path, os.get_exec_path())):
        path.append(home / f"bin{number}" if (entry / program).exists() else entry)
        if path[-1] != entry:
            path[-1].mkdir()
            for name in set(os.listdir(entry)) - {program}:
                (path[-1] / name).symlink_to(entry / name)
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, path)))


def said(answer):
    return "\n".join([*answer["notes"], *(problem["message"] for problem in answer["problems"])])


def test_a_package_that_the_work_moves_or_removes_is_prepared_until_it_is_synced(app, wheels):
    assert app.write({"a.txt": ""}).passes("verify")["notes"] == []
    assert "dep is 1, not 2" in said(lock(app, wheels, "dep==2", "other").stops("exit-status", "verify"))
    assert "other is installed but" in said(lock(app, wheels, "dep==1").stops("exit-status", "verify"))
    assert "prepared" in said(lock(app, wheels, "dep==3", "other").passes("verify"))
    assert not app.passes("verify").ran
    app.run("uv", "sync", "-q")
    assert app.passes("verify")["notes"] == []


def test_a_package_that_moves_between_groups_is_prepared(app, wheels):
    pyproject = (app / "pyproject.toml").read_text()
    swapped = pyproject.replace('"other"', '"docs"').replace('docs = ["docs"]', 'docs = ["other"]')
    app.write({"pyproject.toml": swapped}).run("uv", "lock", "-q")
    assert "docs is not installed" in said(app.stops("exit-status", "verify"))


def test_the_base_gets_its_own_versions_after_a_sync(app, wheels):
    lock(app, wheels, "dep==2", "other").run("uv", "sync", "-q")
    assert "target-red" not in app.stops("exit-status", "verify").codes


def test_a_difference_that_the_base_has_too_is_only_named(app, wheels, monkeypatch, home):
    lock(app, wheels, "dep==3", "other").publish({})
    without("uv", monkeypatch, home)
    [note] = app.write({"a.txt": ""}).passes("verify")["notes"]
    assert "dep is 1, not 3" in note


def test_a_moved_package_with_no_tool_to_install_it_is_stale(app, wheels, monkeypatch, home):
    lock(app, wheels, "dep==3", "other")
    without("uv", monkeypatch, home)
    assert "dep is 1, not 3" in said(app.stops("environment-stale", "verify"))


def test_a_landing_goes_by_the_lockfile_of_a_target_that_moved(app, wheels):
    lock(app.clone("theirs"), wheels, "dep==3", "other").publish({})
    app.git("switch", "-qc", "work")
    app.done({"check.py": "import dep; assert dep.VERSION == 1"})
    app.stops("exit-status", "land")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["on-path", "activated", "our-own"])
def test_an_unrelated_virtualenv_does_not_stand_in(app, wheels, tmp_path, monkeypatch, home, how):
    clone, tools = app.clone("fresh"), tmp_path / "tools"
    install(clone, "--no-index", "-f", str(wheels), "dep==2", "other", at=tools)
    if how == "on-path":
        monkeypatch.setenv("PATH", str(tools / "bin"), prepend=os.pathsep)
    else:
        monkeypatch.setenv("VIRTUAL_ENV", str(tools) if how == "activated" else sys.prefix)
    answer = clone.write({"a.txt": ""}).passes("verify")
    assert "prepared" in said(answer) and str(tmp_path) not in said(answer)
    without("uv", monkeypatch, home)
    clone.stops("environment-stale", "verify")


@pytest.mark.needs("poetry")
@pytest.mark.slow
def test_the_virtualenv_that_poetry_keeps_is_held_to_the_lockfile_and_left_alone(
    project, wheels, home, sandbox
):
    def depend_on(version):
        dependency = f"dep @ {wheels.as_uri()}/dep-{version}-py3-none-any.whl"
        pyproject = (
            f'project = {{name = "app", dependencies = ["{dependency}"]}}\ntool.poetry.package-mode = false'
        )
        project.write({"pyproject.toml": pyproject}).run("poetry", "lock")

    depend_on(1)
    project.run("poetry", "install")
    project.publish({".lot/contract.toml": CHECK, "check.py": "import dep; assert dep.VERSION != 2"})
    depend_on(2)
    assert "dep is 1, not 2" in said(project.stops("exit-status", "verify"))
    project.run("poetry", "run", "python", "check.py")


def test_a_pytest_from_another_virtualenv_loads_what_is_locked(project, wheels):
    test = "def test():\n    import dep\n    assert dep.VERSION == 1\n"
    contract = '[gates.check]\nrun = "pytest"\n'
    lock(project, wheels, "dep==1").publish({".lot/contract.toml": contract, "test_dep.py": test})
    project.write({"a.txt": ""}).passes("verify")


def test_a_pin_in_a_requirements_file_must_be_installed(project, wheels):
    project.publish(checked("true") | {"requirements/dev.txt": "dep==1.0 \\\n  --hash=sha256:0\nother==9\n"})
    install(project, "--no-index", "-f", str(wheels), "dep==1")
    project.write({"requirements/dev.txt": "dep==1.0\nother==10\n"}).passes("verify")
    project.write({"requirements/dev.txt": "dep==2\n"}).stops("environment-stale", "verify")
    project.run("uv", "pip", "install", "-q", "--no-index", "-f", str(wheels), "dep==2")
    project.passes("verify")


@pytest.mark.slow
def test_changed_entry_points_must_be_installed(project):
    project.publish(python_project("true", more='scripts.calc = "calc:add"'))
    install(project, "-e", ".")
    project.write(python_project("true", more='scripts.calc = "calc:sum"')).stops(
        "environment-stale", "verify"
    )
    project.run("uv", "pip", "install", "-q", "-e", ".")
    project.passes("verify")


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_node_modules_must_fit(project, tmp_path, tool):
    def depend_on(place, version):
        dep = Project(tmp_path / "dep").write({"package/package.json": package("dep", version=version)})
        dep.run("tar", "czf", f"{version}.tgz", "package")
        archive = {f"{version}.tgz": (dep / f"{version}.tgz").read_bytes()}
        manifest = package("app", dependencies={"dep": f"file:./{version}.tgz"})
        place.write(archive | {"package.json": manifest}).run(tool, "install", env=os.environ | {"CI": ""})

    depend_on(project, "1.0.0")
    project.publish(checked("! grep 2.0.0 node_modules/dep/package.json"))
    assert project.write({"a.txt": ""}).passes("verify")["notes"] == []
    shutil.copytree(project / "node_modules", tmp_path / "old", symlinks=True)
    depend_on(project, "2.0.0")
    assert project.stops("exit-status", "verify")["notes"] == []
    shutil.rmtree(project / "node_modules")
    (tmp_path / "old").rename(project / "node_modules")
    assert "dep is 1.0.0, not 2.0.0" in said(project.stops("exit-status", "verify"))


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["npm", "pnpm", "yarn"])
def test_a_copy_that_another_package_bundles_is_no_misfit(project, tmp_path, tool):
    def archive(name, files):
        folder = Project(tmp_path / name).write({f"package/{path}": text for path, text in files.items()})
        folder.run("tar", "czf", project / f"{name}.tgz", "package")
        return f"file:./{name}.tgz"

    def depend_on(version):
        dep = archive(version, {"package.json": package("dep", version=version)})
        manifest = package("app", dependencies={"dep": dep, "holder": holder})
        project.write({"package.json": manifest}).run(tool, "install", env=os.environ | {"CI": ""})

    manifest = package("holder", dependencies={"dep": "0.5.0"}, bundleDependencies=["dep"])
    if tool == "yarn":  # It would look the bundled package up in the registry.
        manifest = package("holder", bundleDependencies=["dep"])
    bundled = package("dep", version="0.5.0")
    holder = archive("holder", {"package.json": manifest, "node_modules/dep/package.json": bundled})
    depend_on("1.0.0")
    project.publish(checked("grep 0.5.0 node_modules/holder/node_modules/dep/package.json"))
    depend_on("2.0.0")
    assert project.passes("verify")["notes"] == []


@pytest.mark.needs("composer")
@pytest.mark.slow
def test_composers_vendor_must_fit(project, tmp_path):
    def require(version, *options):
        source = Project(tmp_path / version).write({"composer.json": package("a/dep", version=version)})
        repositories = [{"type": "path", "url": str(source.root), "options": {"symlink": False}}]
        manifest = {"require": {"a/dep": version}, "repositories": [*repositories, {"packagist.org": False}]}
        project.write({"composer.json": json.dumps(manifest)}).run("composer", "update", "-n", *options)

    require("1.0.0")
    project.publish(gated("! grep 2.0.0 vendor/a/dep/composer.json") | {".gitignore": "vendor/\n"})
    require("2.0.0", "--no-install")
    assert "a/dep is 1.0.0, not 2.0.0" in said(project.stops("exit-status", "verify"))
    require("3.0.0")
    assert project.passes("verify")["notes"] == []


@pytest.mark.needs("bundle", "gem")
@pytest.mark.slow
def test_bundlers_gems_must_fit(project):
    def depend_on(version):
        spec = f"Gem::Specification.new('dep', '{version}') {{ _1.summary = _1.author = 'x' }}"
        gem = Project(Path.home() / "gem").write({"dep.gemspec": spec})
        gem.run("gem", "build", "dep.gemspec")
        files = {f"vendor/cache/dep-{version}.gem": (gem / f"dep-{version}.gem").read_bytes()}
        project.write(files | {"Gemfile": f"source 'file://{gem.root}'\ngem 'dep', '{version}'\n"})
        project.run("bundle", "install", "--local")

    project.run("bundle", "config", "--local", "path", "vendor/bundle")
    depend_on("1.0")
    project.publish(gated("bundle exec true") | {".gitignore": "vendor/bundle/\n.bundle/\n"})
    depend_on("2.0")
    assert project.passes("verify")["notes"] == []
    next(project.root.glob("vendor/bundle/*/*/specifications/dep-2.0.gemspec")).unlink()
    assert "dep is 1.0, not 2.0" in said(project.passes("verify"))
