"""Which package manager installs a project's dependencies, and which runs its tests."""

import json

import pytest
from runners.direct import Files, guard_of
from runners.environments.samples import package, wheel
from support import script

from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.environments.package_managers import nearest_lockfile
from git_lot.runners.javascript.packages import node_workspace_members

NPM_AND_YARN = ["package-lock.json", "yarn.lock"]


def node_project(lockfiles, **fields):
    manifest = package("app", scripts={"test": "node --test"}, **fields)
    return dict.fromkeys(lockfiles, "") | {"package.json": manifest}


@pytest.mark.parametrize(
    ("lockfiles", "declared", "expected"),
    [
        (NPM_AND_YARN, None, "npm"),
        (NPM_AND_YARN, "yarn@1.22.22", "yarn"),
        (["npm-shrinkwrap.json", "yarn.lock"], None, "npm"),
        (["package-lock.json", "bun.lock"], None, "npm"),
        (["package-lock.json", "pnpm-lock.yaml"], None, "pnpm"),
        (["package-lock.json", "pnpm-lock.yaml"], "npm@11.0.0", "npm"),
    ],
)
def test_a_detected_gate_and_the_installer_use_the_same_manager(lockfiles, declared, expected):
    tree = Files(node_project(lockfiles, packageManager=declared))
    command = detect_gates(tree)["test"].argv
    assert command[0] == expected
    assert nearest_lockfile(tree, "", "node", command).manager.name == expected
    assert nearest_lockfile(tree, "", "node", ["make", "test"]).manager.name == expected


@pytest.mark.parametrize(
    ("files", "language", "command", "expected"),
    [
        (node_project(NPM_AND_YARN), "node", "yarn test", "yarn.lock"),
        (node_project(NPM_AND_YARN), "node", "corepack yarn test", "yarn.lock"),
        (node_project(NPM_AND_YARN, packageManager="yarn@4.0.0"), "node", "npm test", "package-lock.json"),
        (node_project(["yarn.lock"]), "node", "npm test", "yarn.lock"),
        ({"uv.lock": "", "poetry.lock": ""}, "python", "poetry run pytest", "poetry.lock"),
        ({"uv.lock": "", "poetry.lock": ""}, "python", "pytest", "uv.lock"),
    ],
)
def test_the_gates_command_decides_between_lockfiles(files, language, command, expected):
    assert nearest_lockfile(Files(files), "", language, command.split()).path == expected


@pytest.mark.slow
def test_npm_installs_for_a_gate_that_runs_npm_beside_a_yarn_lockfile(project):
    project.write(
        {
            ".gitignore": "node_modules/\n",
            ".lot/contract.toml": 'gates.check.run = "npm test"',
            "package.json": package("app", dependencies={"dep": "file:dep"}, scripts={"test": "./check.sh"}),
            "check.sh": script("test -e node_modules/dep/package.json -a -e node_modules/.package-lock.json"),
            "dep/package.json": package("dep"),
        }
    )
    project.run("npm", "install", "--package-lock-only")
    project.publish({"yarn.lock": "# yarn lockfile v1\n"})
    project.write({"a.txt": "two\n"}).passes("verify")


@pytest.mark.parametrize("workspaces", [["packages/**"], {"packages": ["./packages/p[0-9]*"]}])
def test_a_large_workspace_is_read_in_full(workspaces):
    members = [f"packages/p{number}" for number in range(600)]
    files = {f"{member}/package.json": "{}" for member in members}
    tree = Files(files | {"package.json": json.dumps({"workspaces": workspaces})})
    assert node_workspace_members(tree, "") == members


@pytest.mark.parametrize(
    "command", ["pnpm test", "pnpm exec jest", "pnpm -r test", "pnpm install", "run-s test"]
)
@pytest.mark.parametrize("cwd", ["", "web"])
def test_pnpms_settings_are_protected_for_every_call(command, cwd):
    files = {f"{cwd}/package.json".lstrip("/"): package("app", scripts={"test": "jest"})}
    guard = guard_of(files, command, cwd=cwd)
    for name in ("pnpm-workspace.yaml", ".pnpmfile.cjs", ".npmrc"):
        assert guard.holds(name)
    assert not guard.holds("index.js")


@pytest.mark.slow
def test_pnpms_settings_cannot_replace_the_test_script(project):
    project.publish(
        {
            ".lot/contract.toml": 'gates.check.run = "pnpm test"',
            "package.json": package("app", scripts={"test": "grep good a.txt"}),
            "a.txt": "good\n",
        }
    )
    project.write({"a.txt": "bad\n", "pnpm-workspace.yaml": "scriptShell: /usr/bin/true\n"})
    project.run("pnpm", "test")
    assert project.lot("verify")["verdict"] == "fail"
    project.write({"a.txt": "good too\n", "pnpm-workspace.yaml": "saveExact: true\n"}).passes("verify")


@pytest.mark.slow
def test_uv_installs_the_groups_and_extras_that_a_gate_needs(project, tmp_path):
    needs = {
        name: json.dumps([f"{name} @ {wheel(tmp_path, name, 1).as_uri()}"])
        for name in ("grouped", "extra", "named", "unneeded")
    }
    pyproject = f"""\
[project]
name = "app"
version = "1"
optional-dependencies.tests = {needs["extra"]}
[dependency-groups]
test = {needs["grouped"]}
db = {needs["named"]}
docs = {needs["unneeded"]}
"""
    project.write(
        {
            ".gitignore": ".venv/\n",
            ".lot/contract.toml": 'gates.check.run = "uv run --group db python check.py"',
            "pyproject.toml": pyproject,
            "check.py": "import grouped, extra, named, importlib.util as u; assert not u.find_spec('unneeded')",
        }
    )
    project.run("uv", "lock")
    project.publish({})
    project.write({"a.txt": "two\n"}).passes("verify")
