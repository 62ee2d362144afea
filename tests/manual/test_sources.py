"""The generated files are current, and their sources leave nothing out."""

import re
import shlex
import shutil
import subprocess
from itertools import takewhile

import pytest

from git_lot.cli.app import build
from git_lot.cli.syntax import describe
from git_lot.cli.words import COMMANDS
from git_lot.rules import limits
from git_lot.rules.problems import Code
from manual import generated
from manual.completions import kinds_of
from manual.generated import ROOT
from manual.schemas import contract_tables
from manual.sources import COMMAND_TEXTS, CONTRACT_TEXT, PROBLEM_TEXTS, SETTINGS_TEXT, TOPIC_TEXTS

pytestmark = pytest.mark.needs("man", "mandoc")

FREE_TEXT = {
    "ADDRESS",
    "ARG",
    "BINDING",
    "CMD",
    "DURATION",
    "ID",
    "LABEL",
    "N",
    "NAME",
    "TEST",
    "REASON",
    "TEXT",
    "TREE",
}
# Set by git lot for its own processes inside a gate.
INNER_VARIABLES = ("git_lot/gates/", "git_lot/runners/")
PAGES = sorted(ROOT.glob("man/*/*"))


def found_in_code(pattern, leaving_out=()):
    files = ROOT.glob("git_lot/**/*.py")
    files = [path for path in files if not str(path.relative_to(ROOT)).startswith(leaving_out)]
    return {name for path in files for name in re.findall(pattern, path.read_text())}


def test_nothing_has_drifted():
    assert list(generated.stale(ROOT)) == [], "run: make generated"


def test_rewriting_mends_and_removes(tmp_path):
    generated.rewrite(tmp_path)
    (tmp_path / "man/man1/git-lot-gone.1").write_text("old")
    (tmp_path / "man/man1/git-lot.1").write_text("edited")
    assert generated.rewrite(tmp_path) == ["man/man1/git-lot-gone.1", "man/man1/git-lot.1"]
    assert generated.stale(tmp_path) == {}


def test_every_command_has_its_text_and_its_program():
    assert set(COMMAND_TEXTS) == {"lot", *COMMANDS}
    assert all(text.examples and "0" in text.exits for text in COMMAND_TEXTS.values())
    assert {name for text in COMMAND_TEXTS.values() for name in text.see} <= {"contract", *COMMANDS}
    assert {path.name for path in ROOT.glob("bin/*")} == {f"git-lot-{name}" for name in COMMANDS}


def test_every_parameter_has_help_and_a_completion():
    for command in describe(build()).walk():
        assert command.summary, command.name
        for item in (*command.options, *command.arguments):
            assert item.help, (command.name, item)
            assert item.choices or kinds_of(item) or item.value in {"", *FREE_TEXT}, (command.name, item)


def test_every_key_code_and_limit_has_its_text():
    described = {name: set(text.keys) for name, text in CONTRACT_TEXT.tables.items()}
    assert described == {name: set(table["properties"]) for name, table in contract_tables().items()}
    assert set(PROBLEM_TEXTS) == set(Code)
    assert set(SETTINGS_TEXT.limits) == {name for name in vars(limits) if name.isupper()}


def test_every_setting_has_its_text():
    keys = {key.split(".")[1].lower() for key in SETTINGS_TEXT.config}
    assert keys == {key.lower() for key in found_in_code(r'"lot\.([a-zA-Z]+)(?:"[)\n]|\.\{)')}
    ours = {name for name in SETTINGS_TEXT.environment if name.startswith("GIT_LOT_")}
    assert ours == found_in_code(r"GIT_LOT_[A-Z_]+", INNER_VARIABLES)


@pytest.mark.parametrize("name", COMMAND_TEXTS)
def test_examples_parse(name):
    for _, *lines in COMMAND_TEXTS[name].examples:
        for words in [shlex.split(line)[2:] for line in lines if line.startswith("git lot ")]:
            command = build()
            while hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            assert command.make_context("git lot", words).args == []


def test_the_prose_names_only_real_commands_and_options():
    root = describe(build())
    prose = "".join(path.read_text() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    quotations = re.findall(r"(?:`|(?<=```text\n))git lot ([a-z][^`#\n]*)", prose)
    assert quotations
    for words in map(str.split, quotations):
        command = root.named_by(words)
        assert command.path, words
        flags = {flag for item in command.options for flag in item.flags}
        own = takewhile(lambda word: word != "--", words)
        assert {word.partition("=")[0] for word in own if word.startswith("-")} <= flags, words


def test_pages_are_clean():
    assert len(PAGES) == len(COMMANDS) + len(TOPIC_TEXTS) + 2
    done = subprocess.run([shutil.which("mandoc"), "-T", "lint", *PAGES], capture_output=True, text=True)
    # That one is about this machine's clock.
    assert [
        line for line in (done.stdout + done.stderr).splitlines() if "date in the future" not in line
    ] == []


def test_pages_fit_and_examples_can_be_pasted():
    for page in PAGES:
        shown = subprocess.run(
            ["mandoc", "-T", "utf8", page], capture_output=True, encoding="utf-8", check=True
        )
        text = re.sub(r".\x08", "", shown.stdout).replace("\N{NO-BREAK SPACE}", " ")
        assert [line for line in text.splitlines() if len(line) > 80 or "`" in line] == []
        if texts := COMMAND_TEXTS.get(page.stem.rpartition("-")[2]):
            assert all(f"$ {line}\n" in text for _, *lines in texts.examples for line in lines)
