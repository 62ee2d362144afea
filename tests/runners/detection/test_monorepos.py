"""`init` gives each package of a workspace a gate, and no use of one package by another goes unseen."""

import json
import shutil
import tomllib

import pytest

from git_lot.rules.contract import CONTRACT_PATH

IGNORED = {".gitignore": "node_modules\n.venv\ntarget\n__pycache__\n.yarn\n"}


class Npm:
    """Each package has a `value` of 1, which its test checks, and that of each package that it uses."""

    install = ("npm", "install", "--offline", "--no-audit")
    version = "*"

    def root(self, names):
        scripts = {"test": "npm test --workspaces"}
        return {
            "package.json": json.dumps({"private": True, "workspaces": ["packages/*"], "scripts": scripts})
        }

    def code(self, name, value):
        return {f"packages/{name}/index.js": f"exports.value = {value};\n"}

    def package(self, name, uses=()):
        manifest = {"name": name, "version": "1.0.0", "scripts": {"test": "node --test"}}
        manifest["devDependencies"] = dict.fromkeys(uses, self.version)
        return {f"packages/{name}/package.json": json.dumps(manifest)}

    def test(self, name, of):
        module = "./index.js" if name == of else of
        check = f"require('assert').equal(require('{module}').value, 1)"
        return {f"packages/{name}/{of}.test.js": f"require('node:test')('{of}', () => {check});\n"}


class Pnpm(Npm):
    install = ("pnpm", "install", "--offline", "--no-frozen-lockfile")
    version = "workspace:*"

    def root(self, names):
        manifest = json.dumps({"private": True, "scripts": {"test": "pnpm -r test"}})
        return {"package.json": manifest, "pnpm-workspace.yaml": "packages:\n  - packages/*\n"}


class Yarn(Npm):
    install = ("yarn", "install", "--offline")

    def root(self, names):
        return {"package.json": json.dumps({"private": True, "workspaces": ["packages/*"]})}


class Uv:
    install = ("uv", "sync", "--all-packages")

    def root(self, names):
        members = '[tool.uv.workspace]\nmembers = ["packages/*"]\n'
        return {"pyproject.toml": f'[dependency-groups]\ndev = ["pytest"]\n{members}'}

    def code(self, name, value):
        return {f"packages/{name}/src/{name}/__init__.py": f"value = {value}\n"}

    def package(self, name, uses=()):
        sources = "".join(f"{other} = {{ workspace = true }}\n" for other in uses)
        manifest = (
            f'[project]\nname = "{name}"\nversion = "1"\n[dependency-groups]\ndev = {list(uses)}\n'
            f'[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n[tool.uv.sources]\n{sources}'
        )
        return {f"packages/{name}/pyproject.toml": manifest}

    def test(self, name, of):
        source = f"import {of}\n\ndef test_{of}():\n    assert {of}.value == 1\n"
        return {f"packages/{name}/tests/test_{name}_{of}.py": source}


class Go:
    install = ("go", "version")

    def root(self, names):
        return {"go.work": "go 1.21\n" + "".join(f"use ./packages/{name}\n" for name in names)}

    def code(self, name, value):
        return {f"packages/{name}/code.go": f"package {name}\n\nconst Value = {value}\n"}

    def package(self, name, uses=()):
        return {f"packages/{name}/go.mod": f"module example.com/{name}\n\ngo 1.21\n"}

    def test(self, name, of):
        imports = f'import (\n"testing"\n"example.com/{of}"\n)'
        check = f"func Test_{of}(t *testing.T) {{ if {of}.Value != 1 {{ t.Fail() }} }}"
        return {f"packages/{name}/{of}_test.go": f"package {name}_test\n{imports}\n{check}\n"}


class Cargo:
    install = ("cargo", "generate-lockfile", "--offline")

    def root(self, names):
        return {"Cargo.toml": f'[workspace]\nresolver = "2"\nmembers = {[f"packages/{n}" for n in names]}\n'}

    def code(self, name, value):
        return {f"packages/{name}/src/lib.rs": f"pub const VALUE: u8 = {value};\n"}

    def package(self, name, uses=()):
        needs = "".join(f'{other} = {{ path = "../{other}" }}\n' for other in uses)
        manifest = (
            f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n[[test]]\nname = "{name}"\n'
        )
        return {f"packages/{name}/Cargo.toml": f"{manifest}[dev-dependencies]\n{needs}"}

    def test(self, name, of):
        return {f"packages/{name}/tests/{of}.rs": f"#[test]\nfn {of}() {{ assert_eq!({of}::VALUE, 1); }}\n"}


def package(tool, name, uses=()):
    files = tool.package(name, uses) | tool.code(name, 1)
    for of in (name, *uses):
        files |= tool.test(name, of)
    return files


def set_up(project, tool, more=None, **uses):
    """Publish packages that use these others, and then the contract that `init` writes for them."""
    project.write(IGNORED | tool.root(list(uses)))
    for name, others in uses.items():
        project.write(package(tool, name, others))
    project.write(more or {}).run(*tool.install)
    project.publish({})
    answer = project.passes("init")
    project.publish({})
    return tomllib.loads(answer["contract"]), answer["notes"]


def failed(answer):
    return {problem["gate"] for problem in answer["problems"]}


@pytest.mark.needs(".tools/node", "cargo", "go", "npm", "rustfmt")
@pytest.mark.slow
@pytest.mark.parametrize(
    "tool", [Npm(), Pnpm(), Yarn(), Uv(), Go(), Cargo()], ids=lambda tool: type(tool).__name__.lower()
)
def test_a_gate_follows_what_its_package_uses(project, tool):
    contract, _ = set_up(project, tool, low=[], high=["low"], other=[])
    assert {gate["cwd"] for gate in contract["gates"].values()} == {
        "packages/low",
        "packages/high",
        "packages/other",
    }
    assert "/packages/low/**" in contract["gates"]["test-high"]["inputs"]
    project.passes("verify")
    assert {name for name, _ in project.write(tool.code("other", "2 - 1")).passes("verify").ran} == {
        "test-other"
    }

    project.write(package(tool, "other", ["high"])).run(*tool.install)
    project.passes("verify")
    project.publish({})
    project.write(tool.code("high", 2))
    assert failed(project.stops("test-failed", "verify", "--gate", "test-other")) == {"test-other"}

    project.write(
        tool.code("high", 1) | tool.root(["low", "high", "other", "fresh"]) | package(tool, "fresh")
    )
    [problem] = project.stops("no-gates", "verify")["problems"]
    assert 'cwd = "packages/fresh"' in problem["hint"]


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
@pytest.mark.parametrize("tool", [Npm(), Uv()], ids=["npm", "uv"])
def test_an_import_counts_without_being_declared(project, tool):
    set_up(project, tool, low=[], high=["low"], other=[])
    project.write(tool.test("other", "high")).passes("verify", "--gate", "test-other")
    project.publish({})
    project.write(tool.code("high", 2)).stops("test-failed", "verify", "--gate", "test-other")


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "test"),
    [
        (
            Npm(),
            {"packages/high/sly.test.js": "require('node:test')('sly', () => { require('l' + 'ow') });\n"},
        ),
        (Uv(), {"packages/high/tests/test_sly.py": "def test_sly():\n    __import__('LOW'.lower()).value\n"}),
    ],
    ids=["npm", "uv"],
)
def test_a_computed_import_does_not_reach_the_workspace(project, sandbox, tool, test):
    set_up(project, tool, low=[], high=[])
    project.write(test).stops("test-failed", "verify", "--gate", "test-high")
    project.write(tool.test("high", "low")).passes("verify", "--gate", "test-high")


@pytest.mark.slow
def test_uv_installs_only_what_the_gate_sees_and_the_root_keeps_its_tests(project):
    root_test = "import low\n\ndef test_all():\n    assert low.value == 1\n"
    contract, _ = set_up(project, Uv(), {"tests/test_all.py": root_test}, low=[], high=[])
    assert set(contract["gates"]) == {"test-low", "test-high", "test-root"}
    shutil.rmtree(project / ".venv")
    project.write(Uv().code("high", "2 - 1")).passes("verify", "--gate", "test-high")
    project.write(Uv().code("low", 2)).stops("test-failed", "verify", "--gate", "test-root")


ROOT_TEST = {"e2e/all.test.js": "require('node:test')('all', () => {});\n"}


def npm_root(script):
    return {"package.json": json.dumps({"workspaces": ["packages/*"], "scripts": {"test": script}})}


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "gates"),
    [("node --test", {"test"}), ("node --test e2e/all.test.js", {"test", "test-low", "test-high"})],
)
def test_npm_tests_at_the_root_keep_their_gate(project, script, gates):
    contract, notes = set_up(project, Npm(), ROOT_TEST | npm_root(script), low=[], high=[])
    assert set(contract["gates"]) == gates
    assert any("only the whole suite passes 'all'" in note for note in notes) == (gates == {"test"})


@pytest.mark.needs(".tools/node", "npm")
def test_npm_a_new_test_outside_the_packages_needs_a_gate_or_an_exception(project):
    set_up(project, Npm(), low=[], high=[])
    project.write(ROOT_TEST).stops("no-gates", "verify")
    contract = (project / CONTRACT_PATH).read_text()
    project.write({CONTRACT_PATH: contract.replace('["/**"]', '["/**", "!/e2e/**"]')}).revise(".lot/")
    project.passes("verify")


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
def test_npm_paths_into_other_packages_and_shared_folders_are_seen(project):
    set_up(project, Npm(), low=[], high=[])
    reads = "require('fs').readFileSync('../low/index.js'); require('../' + 'data/x.json')"
    test = f"require('node:test')('reads', () => {{ {reads} }});\n"
    project.write({"packages/high/reads.test.js": test, "packages/data/x.json": "1"}).passes("verify")


@pytest.mark.needs("go")
@pytest.mark.slow
def test_go_compiles_a_module_that_has_no_tests(project):
    user = 'package user\n\nimport "example.com/low"\n\nvar Value int = low.Extra\n'
    files = Go().root(["low", "high", "user"]) | Go().package("user") | {"packages/user/code.go": user}
    set_up(
        project, Go(), files | {"packages/low/extra.go": "package low\n\nconst Extra = 1\n"}, low=[], high=[]
    )
    project.passes("verify")
    assert failed(project.write({"packages/low/extra.go": None}).lot("verify")) == {"test-user"}


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
def test_npm_a_package_s_own_check_sees_what_its_tests_do(project):
    manifest = {"name": "low", "scripts": {"test": "node --test", "lint": "node --check index.js"}}
    contract, _ = set_up(project, Npm(), {"packages/low/package.json": json.dumps(manifest)}, low=[], high=[])
    gates = contract["gates"]
    assert gates["lint-packages-low"]["inputs"] == gates["test-low"]["inputs"]


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
def test_npm_a_package_that_fails_with_less_sees_the_whole_tree(project):
    test = {"packages/high/sly.test.js": "require('node:test')('sly', () => { require('l' + 'ow') });\n"}
    gates = set_up(project, Npm(), test, low=[], high=[])[0]["gates"]
    assert "inputs" in gates["test-low"] and "inputs" not in gates["test-high"]


@pytest.mark.needs(".tools/node", "npm")
@pytest.mark.slow
def test_npm_a_workspace_that_can_not_run_keeps_its_whole_suite(project):
    broken = {f"packages/{name}/index.js": "require('not-installed');\n" for name in ("low", "high")}
    contract, notes = set_up(project, Npm(), broken, low=[], high=[])
    assert set(contract["gates"]) == {"test"}
    assert any("are the dependencies installed" in note for note in notes)


@pytest.mark.needs("cargo", "rustfmt")
@pytest.mark.slow
def test_cargo_a_test_that_formats_the_workspace_sees_all_of_it(project):
    check = 'std::process::Command::new("cargo").args(["fmt", "--all", "--", "--emit=stdout"]).output()'
    test = {
        "packages/high/tests/tidy.rs": f"#[test]\nfn tidy() {{ assert!({check}.unwrap().status.success()); }}\n"
    }
    gates = set_up(project, Cargo(), test, low=[], high=[])[0]["gates"]
    assert "inputs" in gates["test-low"] and "inputs" not in gates["test-high"]
