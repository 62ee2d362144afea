"""Seeing through wrappers, and what is protected on the way."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runners.direct import guard_of, suite_of
from runners.projects import package
from support import script

from git_lot.rules.protection import Role

MAKEFILE = """\
GO ?= go
.PHONY: all
all: lint
lint:
\truff check # not pytest
\tpip install pytest
check: lint go-tests
\t@$(MAKE) -C web \\
\t  test
go-%:
\t-CGO_ENABLED=0 $(GO) test ./...
include mk/*.mk
-include local.mk
"""
MAKE = {
    "Makefile": MAKEFILE,
    "mk/a.mk": "py: ; $(shell which python3) -m pytest\n",
    "web/Makefile": "test:\n\tnpx jest\n",
}
TOX = "[testenv]\ncommands =\n  {envpython} -m pytest {posargs}\n[testenv:lint]\ncommands = ruff check\n"
TOX_TOML = '[tool.tox.env_run_base]\ncommands = [["pytest", { replace = "posargs", default = ["-q"] }]]\n'
WORKSPACE = {
    "package.json": json.dumps({"workspaces": ["p/*"]}),
    "p/a/package.json": json.dumps({"name": "@x/a", "scripts": {"test": "jest"}}),
    "p/b/package.json": json.dumps({"name": "@x/b", "scripts": {"test": "vitest"}}),
}


@pytest.mark.parametrize(
    ("command", "files", "runners"),
    [
        ("ruff check", {}, ""),
        ("pytest --collect-only", {}, ""),
        ("uv run --with pytest ruff check", {}, ""),
        ("uv run --frozen --group dev -- python -W error -m pytest -q", {}, "pytest"),
        ("poetry run coverage run -p -m unittest", {}, "unittest"),
        ("npx --yes vitest@4 run", {}, "vitest"),
        ("node --experimental-vm-modules node_modules/jest/bin/jest.js", {}, "jest"),
        ("cargo +nightly test --no-run", {}, ""),
        ("cargo --color always test", {}, "cargo"),
        ("cargo --config net.offline=true test", {}, "cargo"),
        ("make", MAKE, ""),
        ("make -j 4 check", MAKE, "go jest"),
        ("make py", MAKE, "pytest"),
        ("make --directory web", MAKE, "jest"),
        ("make -sC web", MAKE, "jest"),
        ("make -C test test", {"test/Makefile": "all:\n\ttrue\ntest:\n\tpytest\n"}, "pytest"),
        ("sh -c 'CI=1 pytest'", {}, "pytest"),
        ("bash -euo pipefail -x -c pytest", {}, "pytest"),
        ("bash -euo pipefail t.sh", {"t.sh": "pytest"}, "pytest"),
        ("tox", {"tox.ini": TOX}, "pytest"),
        ("tox -e lint", {"tox.ini": TOX}, ""),
        ("python -m tox", {"pyproject.toml": TOX_TOML}, "pytest"),
        ("nox", {"noxfile.py": "session.install('x')\nsession.run(\n  'pytest', *args)"}, "pytest"),
        ("npm t", package("cross-env A=1 nyc --reporter text mocha"), "mocha"),
        ("npm test", package("run-s t:*", scripts={"t:a": "jest", "other": "mocha"}), "jest"),
        ("npm run lint", package("jest", scripts={"lint": "eslint ."}), ""),
        ("npm test", package("npm test"), ""),
        ("npm test --workspaces", WORKSPACE, "jest vitest"),
        ("npm test -w p/a", WORKSPACE, "jest"),
        ("pnpm --filter @x/b test", WORKSPACE, "vitest"),
        ("pnpm -r run test", WORKSPACE, "jest vitest"),
        ("yarn workspace @x/a test", WORKSPACE, "jest"),
        ("npx turbo run test", WORKSPACE, "jest vitest"),
        ("yarn jest", package("true"), "jest"),
        (
            "./t.sh",
            {"t.sh": script('PY=${PY:-python3}\nif true; then "$PY" -m pytest 2>&1 | tee log; fi')},
            "pytest",
        ),
        ("./t.sh", {"t.sh": script('echo "pytest; go test"\n# jest')}, ""),
        ("python ci/x.py", {"ci/x.py": "print('pytest')"}, ""),
        ("python ci/x.py", {"ci/x.py": "sys.exit(pytest.main([]))"}, "pytest"),
        ("node x.js", {"x.js": "spawnSync('npx', ['jest', '--ci'])"}, "jest"),
    ],
)
def test_runners_reached(command, files, runners):
    assert suite_of(files, command).runners == tuple(runners.split())


def test_a_named_runner_wins_and_the_tests_stay_protected():
    assert suite_of({}, "pytest", runner="none").runners == ()
    assert suite_of({}, "true", runner="go").runners == ("go",)
    assert guard_of({}, "pytest", runner="junit", report="r.xml").role("conftest.py") is Role.HARNESS


SCRIPTS = {
    "ci/run": script("ci/inner.sh\npython calc.py\nbin/tool"),
    "ci/inner.sh": "",
    "calc.py": "",
    "bin/tool": "",
}
JEST_CONFIG = "module.exports = {\n  setupFiles: ['<rootDir>/boot.js'],\n  roots: ['src/a.js'],\n};"


@pytest.mark.parametrize(
    ("command", "files", "protected", "free"),
    [
        ("make lint", MAKE, "Makefile GNUmakefile mk/new.mk local.mk", "web/Makefile tests/test_a.py"),
        (
            "make check",
            MAKE,
            "web/makefile web/jest.config.ts x/a_test.go x/testdata/a x/go.mod",
            "x/a.go go.sum",
        ),
        ("ci/run", SCRIPTS, "ci/run ci/inner.sh", "calc.py bin/tool"),
        ("pytest test_tools", {"test_tools/a.py": ""}, "test_tools/test_a.py", "test_tools/a.py"),
        ("node --import ./src/a.js --test test/", {"src/a.js": ""}, "test/a.js", "src/a.js src/test.js"),
        ("python -Im mypy", {}, "mypy.py mypy/__main__.py", "a.py"),
        ("python calc.py", SCRIPTS, "calc.py", "ci/run"),
        (
            "npm test",
            package("node scripts/x.js") | {"scripts/x.js": ""},
            ".npmrc scripts/x.js package.json",
            "a.js",
        ),
        (
            "cd api && pytest",
            {"api/a.py": ""},
            "conftest.py pytest.ini setup.cfg api/x/conftest.py api/tests/data.json api/pytest.py",
            "web/conftest.py web/tests/test_a.py api/pkg/test/client.py api/pkg/testing.py api/pkg/pytest.py",
        ),
        (
            "pytest --cov src --doctest-modules pkg/a.py",
            {"src/a.py": "", "pkg/a.py": ""},
            "test_a.py",
            "src/a.py pkg/a.py",
        ),
        (
            "jest",
            {"jest.config.js": JEST_CONFIG, "boot.js": "", "src/a.js": ""},
            "src/a.spec.tsx src/__snapshots__/a.snap __mocks__/fs.js",
            "src/a.js app/test/page.js api.spec.yaml",
        ),
        (
            "cargo test",
            {"Cargo.toml": ""},
            "a/tests/x.rs src/tests.rs .cargo/config a/Cargo.toml",
            "src/lib.rs",
        ),
    ],
)
def test_protected_paths(command, files, protected, free):
    guard = guard_of(files, command)
    assert [path for path in f"{protected} {free}".split() if guard.holds(path)] == protected.split()


@pytest.mark.parametrize(
    ("command", "path", "base", "honest", "steering"),
    [
        (
            "pytest",
            "pyproject.toml",
            "[project]\nversion = '1'\n",
            "version = '2'",
            "[tool.pytest.ini_options]",
        ),
        (
            "pytest",
            "setup.cfg",
            "[metadata]\nversion = 1\n",
            "version = 2",
            "[tool:pytest]\naddopts =\n  -k x",
        ),
        (
            "cargo test",
            "Cargo.toml",
            "[package]\nversion = '1'\n",
            "version = '2'",
            "[profile.dev]\noverflow-checks = false",
        ),
        ("go test", "go.mod", "module m\ngo 1.21\n", "go 1.22", "ignore ./calc"),
    ],
)
def test_only_the_steering_keys_are_put_back(command, path, base, honest, steering):
    parts = guard_of({path: base}, command).parts(path)
    edited = f"{base.splitlines()[0]}\n{honest}\n".encode()
    steered = edited + steering.encode()
    assert all(part.split(edited)[0] == part.split(base.encode())[0] for part in parts)
    partial = next(part for part in parts if part.split(steered)[0] != part.split(edited)[0])
    restored = partial.restore(base.encode(), steered)
    assert partial.split(restored)[0] == partial.split(edited)[0]
    assert honest[-2:].strip("' ").encode() in restored


def test_cargo_keeps_the_target_of_its_workspace():
    files = {"rs/Cargo.toml": "[workspace]\n", "rs/a/Cargo.toml": ""}
    assert suite_of(files, "cd rs/a && cargo test").caches == ("rs/target",)


PIECES = "make npm pnpm yarn tox uv run test exec cd sh -c -C -m -e"
PIECES += " python node cargo go pytest jest include define"
PIECES += " ./a .. / * ** $( ) ${ } \" ' ` \\ = : ; && % [ ] -- --filter --config \0 \x01"


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from([*PIECES.split(" "), "\n", "\n\t"]), max_size=12).map(" ".join))
def test_any_wrapper_text_can_be_traced(text):
    files = package(text) | {
        "a": script(text),
        "Makefile": f"{text}\nx:\n\t{text}",
        "tox.ini": f"[testenv]\ncommands={text}",
    }
    for command in ("npm test", "./a", "make x", "tox"):
        assert guard_of(files, command).role("code.c") is None


def test_tracing_imports_no_parser_that_it_does_not_need():
    # Inside a gate, our own hooks have loaded some modules already.
    code = (
        "import sys; before = {*sys.modules}; import git_lot.runners.suite, git_lot.runners.ecosystems as s; "
    )
    code += "[*map(s.runner_named, s.runner_names())]; print(*sys.modules.keys() - before)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"tomllib", "configparser", "pyexpat", "subprocess", "pathspec"} & set(loaded)


def test_pnpm_runs_the_scripts_that_match_a_pattern():
    scripts = '{"scripts": {"test": "pnpm run \\"/^test:/\\"", "test:spec": "vitest", "other": "jest"}}'
    assert suite_of({"package.json": scripts}, "pnpm test").runners == ("vitest",)
