"""One record for each tool, and finding the tool that a command starts."""

import posixpath
import re
from typing import NamedTuple

from git_lot.rules.trees import Tree
from git_lot.runners.manifests import join, text, upwards
from git_lot.runners.runner import Call

Words = tuple[str, ...]


class Linter(NamedTuple):
    programs: Words
    files: Words  # its own config files
    # (file, key, inner key...) for its part of a file that it shares. A `*` may end the first key.
    sections: tuple[Words, ...] = ()
    ignore_files: Words = ()  # those in the syntax of .gitignore
    baselines: Words = ()  # lists of known faults, which it lets pass
    options: Words = ()  # options and variables that name any of these, or their directory
    links: Words = ()  # keys by which one config names another, for a tool that can't be asked
    is_nested: bool = False  # whether it also looks for config beside the files that it checks
    takes_projects: bool = False  # whether a plain argument may name a config
    ecosystem: str = ""  # the folder whose `linters.py` can ask it what it loaded


def _ini(files: Words, *names: str) -> tuple[Words, ...]:
    """Return these sections of each INI file, and the one that they all inherit from."""
    return tuple((file, name) for file in files for name in (*names, "DEFAULT"))


def _pyproject(*tools: str) -> tuple[Words, ...]:
    return tuple(("pyproject.toml", "tool", tool) for tool in tools)


SHARED_INI = ("setup.cfg", "tox.ini")
COVERAGE = Linter(
    ("coverage", "coverage3"),
    (".coveragerc", ".coveragerc.toml"),
    _pyproject("coverage") + _ini(SHARED_INI, "coverage:*"),
    options=("--rcfile", "--cov-config", "COVERAGE_RCFILE"),
)
PYTEST_OPTIONS = (
    *((file, "pytest", "addopts") for file in ("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")),
    ("pyproject.toml", "tool", "pytest", "addopts"),
    ("pyproject.toml", "tool", "pytest", "ini_options", "addopts"),
    ("setup.cfg", "tool:pytest", "addopts"),
    ("tox.ini", "pytest", "addopts"),
)
LINTERS = (
    COVERAGE,
    Linter(
        ("ruff",),
        ("ruff.toml", ".ruff.toml"),
        _pyproject("ruff"),
        ignore_files=(".gitignore", ".ignore"),
        options=("--config",),
        links=("extend",),
        is_nested=True,
        ecosystem="python",
    ),
    Linter(
        ("flake8",),
        (".flake8",),
        # The Flake8-pyproject plugin adds pyproject.toml.
        _pyproject("flake8") + _ini(SHARED_INI, "flake8*"),
        options=("--config", "--append-config", "--toml-config"),
        ecosystem="python",
    ),
    Linter(
        ("mypy", "dmypy"),
        ("mypy.ini", ".mypy.ini"),
        _pyproject("mypy", "pydantic-mypy") + _ini(("setup.cfg",), "mypy*", "pydantic-mypy"),
        ignore_files=(".gitignore",),
        options=("--config-file",),
        ecosystem="python",
    ),
    Linter(
        ("mypy-baseline", "mypy_baseline"),
        (),
        _pyproject("mypy-baseline"),
        baselines=("mypy-baseline.txt",),
        options=("--config", "--baseline-path"),
        ecosystem="python",
    ),
    Linter(
        ("pyright", "basedpyright"),
        ("pyrightconfig.json",),
        _pyproject("pyright", "basedpyright"),
        baselines=(".basedpyright/baseline.json",),
        options=("-p", "--project", "--baselinefile"),
        links=("extends", "baselineFile"),
        ecosystem="python",
    ),
    Linter(
        ("pylint",),
        ("pylintrc", ".pylintrc", "pylintrc.toml", ".pylintrc.toml"),
        _pyproject("pylint") + _ini(SHARED_INI, "pylint*"),
        options=("--rcfile", "PYLINTRC"),
        ecosystem="python",
    ),
    Linter(
        ("black",),
        (),
        _pyproject("black"),
        ignore_files=(".gitignore",),
        options=("--config",),
        is_nested=True,
        ecosystem="python",
    ),
    Linter(
        ("isort",),
        (".isort.cfg", ".editorconfig"),
        _pyproject("isort") + _ini(SHARED_INI, "isort", "tool:isort"),
        ignore_files=(".gitignore",),
        options=("--sp", "--settings", "--settings-file", "--settings-path"),
        is_nested=True,
        ecosystem="python",
    ),
    Linter(
        ("eslint", "eslint_d", "next lint", "ng lint", "vue-cli-service lint"),
        ("eslint.config.*", ".eslintrc", ".eslintrc.*"),
        (("package.json", "eslintConfig"), ("package.json", "eslintIgnore")),
        ignore_files=(".eslintignore", ".gitignore"),
        baselines=("eslint-suppressions.json",),
        options=("-c", "--config", "--ignore-path", "--suppressions-location"),
        is_nested=True,
        ecosystem="javascript",
    ),
    Linter(
        ("prettier",),
        ("prettier.config.*", ".prettierrc", ".prettierrc.*", ".editorconfig", "package.yaml"),
        (("package.json", "prettier"),),
        ignore_files=(".prettierignore", ".gitignore"),
        options=("--config", "--ignore-path"),
        is_nested=True,
        ecosystem="javascript",
    ),
    Linter(
        ("tsc", "tsgo", "vue-tsc"),
        ("tsconfig.json",),
        options=("-p", "--project"),
        links=("extends", "path"),  # since version 7 it is a native program
        takes_projects=True,
    ),
    Linter(
        ("biome",),
        ("biome.json", "biome.jsonc", ".biome.json", ".biome.jsonc", ".editorconfig"),
        ignore_files=(".gitignore", ".ignore"),
        options=("--config-path", "BIOME_CONFIG_PATH"),
        links=("extends", "plugins"),
        is_nested=True,
    ),
    Linter(
        ("nyc",),
        (".nycrc", ".nycrc.json", ".nycrc.yml", ".nycrc.yaml", "nyc.config.*"),
        (("package.json", "nyc"),),
        options=("--nycrc-path",),
        links=("extends",),
        ecosystem="javascript",
    ),
    Linter(
        ("c8",),
        (".c8rc", ".c8rc.json", ".nycrc", ".nycrc.json"),
        (("package.json", "c8"),),
        options=("-c", "--config"),
        links=("extends",),
    ),
    Linter(
        ("golangci-lint", "go golangci-lint"),
        (".golangci.yml", ".golangci.yaml", ".golangci.toml", ".golangci.json", "staticcheck.conf"),
        options=("-c", "--config"),
        is_nested=True,
    ),
    Linter(("staticcheck", "go staticcheck"), ("staticcheck.conf",), is_nested=True),
    Linter(
        ("cargo clippy", "cargo-clippy"),
        ("clippy.toml", ".clippy.toml", "**/.cargo/config", "**/.cargo/config.toml"),
        (
            ("Cargo.toml", "lints"),
            *(("Cargo.toml", "workspace", key) for key in ("lints", "default-members", "exclude")),
        ),
        options=("CLIPPY_CONF_DIR",),
        is_nested=True,
    ),
    Linter(
        ("cargo fmt", "cargo-fmt", "rustfmt"),
        ("rustfmt.toml", ".rustfmt.toml"),
        options=("--config-path",),
        is_nested=True,
    ),
    Linter(("shellcheck",), (".shellcheckrc", "shellcheckrc"), options=("--rcfile",), is_nested=True),
)
BY_PROGRAM = {program: linter for linter in LINTERS for program in linter.programs}


def loose_words(source: str) -> Words:
    """Return the words of a script or config, whatever its quoting. `a=b` is two."""
    return tuple(re.findall(r"""[^\s"',=\[\]]+""", source))


def _pytest_cov_call(tree: Tree, call: Call) -> tuple[Linter, Call] | None:
    """Return what pytest is told about coverage, also through its config, or None if it measures none."""
    configs = [join(at, section[0]) for at in upwards(call.cwd) for section in PYTEST_OPTIONS]
    configs += [join(call.cwd, path) for path in call.values("-c", "--config-file")]
    sources = [text(tree, path) for path in dict.fromkeys(configs)]
    sources += [via for via in call.via if "PYTEST_ADDOPTS" in via]
    added = loose_words("\n".join(source for source in sources if "--cov" in source))
    told = call._replace(args=(*call.args, *added))
    if not told.has("--cov"):
        return None
    linter = COVERAGE
    if "--cov-fail-under" in added:
        linter = COVERAGE._replace(sections=COVERAGE.sections + PYTEST_OPTIONS)
    return linter, call._replace(args=tuple(f"--cov-config={path}" for path in told.values("--cov-config")))


def linter_call(tree: Tree, call: Call) -> tuple[Linter, Call] | None:
    """Return the tool that the command starts, and the command as that tool sees it."""
    if call.program in ("pytest", "py.test", "pytest-3"):
        return _pytest_cov_call(tree, call)
    program = re.sub(r"\.[cm]?js$", "", call.program)
    # As in `cargo +nightly clippy` and `go run example.com/cmd/staticcheck@latest`.
    subcommands = [f"{program} {posixpath.basename(word).partition('@')[0]}" for word in call.args]
    for name in (program, *subcommands):
        if name in BY_PROGRAM:
            return BY_PROGRAM[name], call
    return None
