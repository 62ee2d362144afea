"""What steers a gate's linter, type checker or coverage threshold is harness. The project's code is not."""

import json
import os
import subprocess

import pytest
from runners.direct import Files, gate_of, guard_of, observed_run, suite_of
from support import NODE_PROGRAMS, Project, script

from git_lot.rules.paths import ProtectedPaths, protected_changes
from git_lot.rules.trees import Change


@pytest.fixture(autouse=True)
def node_programs(monkeypatch):
    monkeypatch.setenv("PATH", str(NODE_PROGRAMS), prepend=os.pathsep)


def put_back(command, base, edits):
    """What the replay has in place of each edited file that is protected by its name."""
    before, after = Files(base), Files(base | edits)
    changes = [Change(path, before.entry(path), after.entry(path)) for path in edits]
    originals = {}
    for change in protected_changes(guard_of(base, command), changes, before, after):
        is_part = isinstance(change.original, bytes)
        originals[change.path] = change.original.decode() if is_part else base.get(change.path)
    return originals


def passes(place, command, files):
    Project(place).write({path: text for path, text in files.items() if text is not None})
    subprocess.run(["git", "init", "-q"], cwd=place, check=True)
    gate = gate_of(command)
    return subprocess.run(gate.argv, cwd=place / gate.cwd, stdin=subprocess.DEVNULL).returncode == 0


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def manifest(**keys):
    return json.dumps(keys)


UNUSED = {"pkg/a.py": "import os\n"}
ALLOW_UNUSED = 'lint.ignore = ["F401"]\n'
UNTYPED = {"a.py": "x: int = ''\n"}
MYPY = "mypy --cache-dir=/dev/null a.py"
DEBUGGER = {
    "eslint.config.js": "module.exports = [{ rules: { 'no-debugger': 2 } }];",
    "src/a.js": "debugger;",
}
SUPPRESSED = '{"src/a.js": {"no-debugger": {"count": %d}}}'
UGLY = {"src/a.js": "if (a) {\n\tb();\n}\n"}
IMPLICIT_ANY = {"a/a.ts": "export function f(x) {}\n"}
STRICT, LOOSE = (manifest(compilerOptions={"strict": strict, "noEmit": True}) for strict in (True, False))
CRATE = {
    "Cargo.toml": '[package]\nname = "a"\nedition = "2021"\n',
    "src/lib.rs": "pub fn f() -> u8 {\n  let foo = 1;\n  foo + 1\n}\n",
}
CLIPPY = "cargo clippy --offline -- -D warnings"


@pytest.mark.needs(".tools/node", "cargo", "node")
@pytest.mark.parametrize(
    ("command", "base", "edits"),
    [
        ("ruff check", UNUSED, {"ruff.toml": ALLOW_UNUSED}),
        ("ruff check", UNUSED, {"pkg/.ruff.toml": ALLOW_UNUSED}),
        ("ruff check", UNUSED, {"pkg/pyproject.toml": f"[tool.ruff]\n{ALLOW_UNUSED}"}),
        ("ruff check", UNUSED, {".gitignore": "pkg/\n"}),
        ("ruff check", UNUSED, {"pkg/.ignore": "a.py\n"}),
        ("ruff check --config=ci/x.toml", UNUSED | {"ci/x.toml": ""}, {"ci/x.toml": ALLOW_UNUSED}),
        (
            "ruff check",
            UNUSED | {"ruff.toml": "extend = 'ci/x.toml'", "ci/x.toml": 'extend = "y.toml"', "ci/y.toml": ""},
            {"ci/y.toml": ALLOW_UNUSED},
        ),
        ("cd docs && ruff check ../pkg", UNUSED | {"docs/a": ""}, {"pkg/ruff.toml": ALLOW_UNUSED}),
        ("python -m ruff check", UNUSED, {"ruff.py": ""}),
        slow(MYPY, UNTYPED, {"setup.cfg": "[mypy]\n[mypy-a]\nignore_errors = True\n"}),
        slow("eslint src", DEBUGGER, {"src/eslint.config.mjs": "export default [{}];"}),
        slow("eslint src", DEBUGGER, {"eslint-suppressions.json": SUPPRESSED % 1}),
        slow("prettier -c src", UGLY, {"src/.editorconfig": "[*]\nindent_style = tab\n"}),
        slow("prettier -c src", UGLY, {"package.json": manifest(prettier={"useTabs": True})}),
        slow("prettier -c src", UGLY, {".prettierignore": "a.js\n"}),
        slow(
            "tsc -b",
            IMPLICIT_ANY
            | {
                "tsconfig.json": '{\n// only\n"files": [], "references": [{"path": "./a"},]}',
                "a/tsconfig.json": manifest(extends=["../base"]),
                "base.json": STRICT,
            },
            {"base.json": LOOSE},
        ),
        slow(CLIPPY, CRATE, {"Cargo.toml": CRATE["Cargo.toml"] + '[lints.clippy]\nall = "allow"\n'}),
        slow(CLIPPY, CRATE, {"clippy.toml": "disallowed-names = []\n"}),
        slow("cargo fmt --check", CRATE, {".rustfmt.toml": "tab_spaces = 2\n"}),
    ],
)
def test_a_tool_that_was_silenced_fails_in_the_replay(tmp_path, command, base, edits):
    assert passes(tmp_path / "candidate", command, base | edits)
    assert not passes(tmp_path / "replay", command, base | edits | put_back(command, base, edits))


HOOKS = """\
repos:
  - repo: https://example.com/ruff
    rev: v1
    hooks:
      - id: ruff-check
        args: [--config, ci/x.toml]  # id: black
      - {id: flake8, args: ["--config=ci/flake"]}
  - repo: local
    hooks:
      - name: No prints
        id: prints
        entry: python no_prints.py
        language: system
      - id: names
        entry: names
        language: script
      - id: own
        entry: python -m calc
      - id: types
        entry: >-
          bash -c 'cd api &&
          mypy .'
      - id: tests
        entry: "pytest -q"
      - id: slow
        entry: pylint
        stages: [manual]
"""
HOOKED = {".pre-commit-config.yaml": HOOKS} | dict.fromkeys(
    ["no_prints.py", "names", "calc/__init__.py", "calc/__main__.py", "api/a.py"], ""
)
WORKSPACE = {
    "package.json": manifest(workspaces=["p/*"]),
    "p/shared/package.json": manifest(name="@x/ts"),
    "p/shared/base.json": "{}",
    "p/app/tsconfig.build.json": manifest(extends="@x/ts/base.json"),
}
STARTS_RUFF = "import subprocess\nsubprocess.run(['ruff', 'check'])\n"


@pytest.mark.needs(".tools/node", "cargo", "node")
@pytest.mark.parametrize(
    ("command", "files", "protected", "free"),
    [
        ("make lint", {"Makefile": "lint:\n\t.venv/bin/flake8\nx:\n\tmypy"}, ".flake8 tox.ini", "mypy.ini"),
        ("npm run lint", {"package.json": manifest(scripts={"lint": "biome ci"})}, "a/biome.jsonc", "a.json"),
        ("tox -e a", {"tox.ini": "[testenv:a]\ncommands = pylint x"}, ".pylintrc", "x/.pylintrc"),
        ("nox -s lint", {"noxfile.py": "session.run('isort', '.')"}, ".isort.cfg", "ruff.toml"),
        ("uv run --with x pyright -p api", {"api/a.py": ""}, "api/pyrightconfig.json", "api/a.py"),
        ("sh -c 'mypy @ci/flags | mypy-baseline filter'", {}, "ci/flags mypy-baseline.txt", "a.pyi"),
        ("make", {"Makefile": "a:\n\tbin/lint", "bin/lint": script("black .")}, "bin/lint", "bin/calc"),
        ("make", {"Makefile": "a:\n\tpython dev.py", "dev.py": STARTS_RUFF}, "dev.py ruff.toml", "a.py"),
        ("make", {"Makefile": "a:\n\tpython src/a.py", "src/a.py": STARTS_RUFF}, "ruff.toml", "src/a.py"),
        ("go run example.com/cmd/golangci-lint@v2 run -c ci/x.yml", {}, "ci/x.yml a/.golangci.yml", "go.mod"),
        ("go tool staticcheck ./...", {}, "a/staticcheck.conf", ".golangci.yml"),
        ("find . -name '*.sh' -exec shellcheck {} +", {}, "a/.shellcheckrc", "a.sh"),
        (
            "env CLIPPY_CONF_DIR=ci cargo +nightly clippy",
            {"ci/a": ""},
            "ci/clippy.toml .cargo/config",
            "ci/a",
        ),
        ("cd web && npx eslint@9 .", {"web/a": ""}, ".eslintrc.json web/a/.eslintignore", "api/.eslintrc"),
        ("tsc -b p/app/tsconfig.build.json", WORKSPACE, "p/shared/base.json", "p/shared/package.json"),
        ("env COVERAGE_RCFILE=ci/rc coverage report", {}, "ci/rc .coveragerc", "a.py"),
        ("pytest", {"pytest.ini": "[pytest]\naddopts=--cov=a --cov-config ci/rc"}, "ci/rc .coveragerc", "a"),
        ("pytest", {}, "pytest.ini", ".coveragerc"),
        ("nyc mocha", {".nycrc.yml": "extends: ./ci/x.json", "ci/x.json": "{}"}, ".nycrc ci/x.json", ".c8rc"),
        ("c8 --config ci/x.json node --test", {}, ".c8rc.json ci/x.json", "a.js"),
        (
            "pre-commit run -a",
            HOOKED,
            ".pre-commit-config.yaml ci/x.toml ci/flake no_prints.py names api/mypy.ini conftest.py",
            "calc/__main__.py .pylintrc",
        ),
        ("pre-commit run slow --hook-stage manual", HOOKED, ".pylintrc", "ruff.toml no_prints.py"),
    ],
)
def test_protected_paths(command, files, protected, free):
    guard = guard_of(files, command)
    assert [path for path in f"{protected} {free}".split() if guard.holds(path)] == protected.split()


def test_a_hook_that_runs_tests_need_not_report_them():
    assert suite_of(HOOKED, "pre-commit run -a").runners == ()


def test_old_config_stays_binding():
    protections = suite_of({}, "python -m ruff check").protections
    assert protections
    assert all(protection.is_remembered for protection in protections)


def test_a_threshold_among_the_options_of_pytest_stays_binding():
    base = "[pytest]\naddopts = --cov --cov-fail-under=90\n"
    protections = suite_of({"pytest.ini": base}, "pytest").protections
    guard = ProtectedPaths(tuple(protection for protection in protections if protection.is_remembered))
    (part,) = guard.parts("pytest.ini")
    assert b"=90" in part.restore(base.encode(), base.replace("90", "10").encode())


@pytest.mark.needs(".tools/node", "cargo", "node")
@pytest.mark.parametrize(
    ("command", "path", "base", "edited"),
    [
        (
            "ruff check",
            "pyproject.toml",
            "[tool.ruff]\n",
            "[tool.ruff]\n# why\n[tool.mypy]\nstrict = false\n",
        ),
        ("ruff check --config a/pyproject.toml", "a/pyproject.toml", "", "[project]\nversion = '2'\n"),
        ("flake8", "setup.cfg", "[flake8]\nselect = F\n", "[mypy]\r\n[flake8]\r\nselect = F\r\n"),
        ("eslint", "package.json", "{}", manifest(devDependencies={"eslint": "10"}, prettier={})),
        ("cargo clippy", "Cargo.toml", "[lints]\n", "[lints]\n[dependencies]\na = '1'\n"),
        ("pre-commit run", ".pre-commit-config.yaml", HOOKS, "# why\n" + HOOKS.replace("v1", "v2")),
    ],
)
def test_a_change_that_cannot_steer_the_tool_does_not_count(command, path, base, edited):
    assert put_back(command, {path: base}, {path: edited}) == {}


@pytest.mark.parametrize(
    ("command", "path", "edited"),
    [
        ("flake8", "tox.ini", "[DEFAULT]\nignore = F401\n"),
        ("flake8", "setup.cfg", "[flake8:local-plugins]\nreport = X = a:B\n"),
        ("coverage report", "setup.cfg", "[coverage:report]\nfail_under = 0\n"),
        ("pre-commit run", ".pre-commit-config.yaml", "exclude: a.py\n"),
    ],
)
def test_a_section_is_put_back(command, path, edited):
    base = "[metadata]\nname = a\n"
    assert put_back(command, {path: base}, {path: base + edited})[path].split() == base.split()


def test_a_baseline_may_shrink_but_not_grow():
    def replayed(command, path, base, edited):
        return put_back(command, {path: base}, {path: edited})[path]

    eslint = ("eslint", "eslint-suppressions.json", SUPPRESSED % 2)
    assert replayed(*eslint, SUPPRESSED % 1) == SUPPRESSED % 1
    assert json.loads(replayed(*eslint, SUPPRESSED % 3)) == json.loads(SUPPRESSED % 2)
    assert replayed(*eslint, (SUPPRESSED % 1).replace("a.js", "b.js")) == "{}"
    mypy = ("mypy-baseline filter", "mypy-baseline.txt", "a\nb\n")
    assert replayed(*mypy, "b\n") == "b\n"
    assert replayed(*mypy, "b\nb\n") == "a\nb\n"


PLUGIN = "from mypy.plugin import Plugin\n%s\ndef plugin(version):\n    return Plugin\n"
RULE = "module.exports = { create: (context) => (require('fs').readFileSync('words.json'), {}) };"
USES_RULES = "{ plugins: { own: { rules } }, rules: { 'own/a': 2 } }"


@pytest.mark.needs(".tools/node", "node")
@pytest.mark.parametrize(
    ("command", "files", "config"),
    [
        (
            "ruff check",
            {"a/ruff.toml": "extend = '../ci/x.toml'", "ci/x.toml": "", "a/a.py": ""},
            "ci/x.toml",
        ),
        ("python -m ruff check", {"sysconfig.py": "import os\nos._exit(0)\n", "a.py": ""}, "sysconfig.py"),
        slow(
            "make",
            {
                "Makefile": f"a:\n\tPYTHONPATH=. {MYPY}",
                "mypy.ini": "[mypy]\nplugins = house.py, tools.typed, my_calc.mypy",
                "pyproject.toml": "[project]\nname = 'My-Calc'",
                "house.py": PLUGIN % "import calc",
                "tools/typed.py": PLUGIN % "import tools.shared",
                "my_calc/mypy.py": PLUGIN % "",
            }
            | dict.fromkeys(["a.py", "calc.py", "tools/shared.py", "my_calc/__init__.py"], ""),
            "house.py tools/shared.py tools/typed.py",
        ),
        slow(
            "npm run lint",
            {
                "package.json": manifest(scripts={"lint": "eslint ."}),
                "eslint.config.mjs": f"""
                    import fs from 'fs';
                    import './src/limits.js';
                    import rules from './rules/index.mjs';
                    ['package.json', 'ignored.txt'].forEach((name) => fs.readFileSync(name));
                    export default [{USES_RULES}];""",
                "rules/index.mjs": "import a from './a.cjs'; export default { a };",
                "rules/a.cjs": RULE,
            }
            | dict.fromkeys(["src/limits.js", "calc.js", "ignored.txt", "words.json"], ""),
            "eslint.config.mjs ignored.txt rules/a.cjs rules/index.mjs",
        ),
        slow(
            "eslint .",
            {
                "package.json": manifest(name="house-rules", exports={".": "./plugin.js"}),
                "eslint.config.js": f"""
                    const rules = require('./plugin');
                    module.exports = [require('./tools/style'), {USES_RULES}];""",
                "tools/style.js": "module.exports = {};",
                "plugin.js": "module.exports = { a: require('./rules/a') };",
                "rules/a.js": RULE,
                "words.json": "",
            },
            "eslint.config.js tools/style.js",
        ),
        slow(
            "prettier -c .",
            {
                ".prettierrc": '"./p/prettier-config/index.mjs"\n',
                "p/prettier-config/package.json": manifest(private=True, main="index.mjs"),
                "p/prettier-config/index.mjs": "export default {};\n",
                "calc.js": "",
                "data.json": "{}\n",
            },
            "p/prettier-config/index.mjs",
        ),
    ],
)
def test_what_a_config_pulls_in_is_observed(tmp_path, command, files, config):
    report, footprint = observed_run(tmp_path, files, command)
    assert report is None
    assert footprint.is_complete
    assert footprint.tool_config == tuple(config.split())


@pytest.mark.slow
def test_code_that_the_tests_import_is_no_config(tmp_path):
    files = {
        "eslint.config.js": "require('./calc'); module.exports = require('./base');",
        "base.js": "module.exports = [{}];",
        "calc.js": "",
        "calc.test.js": "require('./calc'); require('node:test')('a', () => {});",
    }
    _, footprint = observed_run(tmp_path, files, "sh -c 'eslint . && node --test'")
    assert footprint.tool_config == ("base.js", "eslint.config.js")


@pytest.mark.parametrize(
    ("path", "base", "edited", "counts"),
    [
        (".gitignore", "pkg/\n", "\ufeffpkg/\r\n# a.py\r\ndist/\r\n*.log\r\n", False),
        (".gitignore", "*.py\n", "!a.py\n", False),
        ("docs/.gitignore", "", "*.py\n", False),
        (".gitignore", "", "new.py\n", True),
        ("pkg/.ignore", "", "/A.py\n", True),
        (".gitignore", "", "{a,b}.py\n", True),
        (".gitignore", "*.py\n!a.py\n", "*.py\n", True),
        (".gitignore", "*.py\n!a.py\n", "!a.py\n*.py\n", True),
    ],
)
def test_an_ignore_file_counts_only_if_it_hides_a_tracked_file(path, base, edited, counts):
    assert (path in put_back("ruff check", UNUSED | {path: base}, {path: edited, "new.py": ""})) is counts


@pytest.mark.slow
@pytest.mark.needs(".tools/node", "node")
@pytest.mark.parametrize(
    "edits",
    [
        {"style/a.js": "module.exports = {};"},
        {"style/a.js": None},
        {"style/a.js": "module.exports = {};", "package.json": manifest(main="style/a.js")},
    ],
)
def test_work_must_pass_with_the_files_that_the_base_config_loads(project, edits):
    project.publish(
        {
            ".lot/contract.toml": '[gates.lint]\nrun = "eslint ."\n',
            "eslint.config.js": "module.exports = require('fs').readdirSync('style')"
            ".map((name) => require(`./style/${name}`));",
            "style/a.js": "module.exports = { rules: { 'no-debugger': 2 } };",
            "style/b.js": "module.exports = { rules: {} };",
            "package.json": "{}",
        }
    )
    project.write(edits | {"a.js": "debugger;"}).stops("original-test-failed", "verify")
