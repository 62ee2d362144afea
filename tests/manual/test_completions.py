"""Tab, pressed in the real shells, after `git lot setup`."""

import os
import pty
import re
import select
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import PYTEST_PROJECT

pytestmark = pytest.mark.needs("fish", "zsh")

CONTRACT = """
gates.lint.run = "true"
gates.unit.run = "true"
lots.parser.gates.speed.run = "true"
lots.tokens = {}
"""
# Ctrl-T writes the line as it stands to a file, and clears it.
START_UP = {
    "bash": (
        ".bashrc",
        """
        for prefix in /usr /usr/local /opt/homebrew; do . $prefix/share/bash-completion/bash_completion; done
        bind -x '"\\C-t": printf "%s\\n" "$READLINE_LINE" >> ~/lines; READLINE_LINE='
        """,
    ),
    "zsh": (
        ".zshrc",
        """
        fpath=(~/.local/share/zsh/site-functions $fpath)
        autoload -Uz compinit; compinit -u -D
        report() { print -r -- "$BUFFER" >> ~/lines; BUFFER= }
        zle -N report; bindkey -e; bindkey '^T' report
        """,
    ),
    "fish": (
        ".config/fish/config.fish",
        """
        set fish_autosuggestion_enabled 0
        bind \\ct 'commandline >> ~/lines; commandline ""'
        """,
    ),
}
# What is typed, with what Tab adds in brackets.
LINES = [
    "git-lot-verify --no-c[ache]",
    "git lot ver[ify]",
    "git lot --vers[ion]",
    "git-lot aba[ndon]",
    "git lot land --dry[-run]",
    "git lot verify --gate li[nt]",
    "git lot verify --gate lint --gate sp[eed]",
    "git lot verify --gate=un[it]",
    "git lot verify --expect r[ed]",
    "git lot verify --commit v1[.0]",
    "git lot verify --commit HE[AD]",
    "git lot start pa[rser]",
    "git lot start --worktree to[kens]",
    "git lot show --log un[it]",
    "git lot show pa[rser]",
    "git lot show feat[ure/weeks]",
    "git lot land main feat[ure/weeks]",
    "git lot land origin/rel[ease]",
    "git lot land --to rel[ease]",
    "git lot land --remote or[igin]",
    "git lot audit v1.0..feat[ure/weeks]",
    "git lot revise -m why not[es.txt]",
    "git lot done -F not[es.txt]",
    "git lot done -m not[]",
    "git lot start not[]",
    "git lot hook ins[tall]",
    "git lot hook install cla[ude]",
    "git --no-pager lot approve pa[rser]",
    "git-lot start pa[rser]",
    "git-lot-approve pa[rser]",
    "git-lot-verify --gate li[nt]",
    "git-lot-hook install cla[ude]",
    "git-lot-revise not[es.txt]",
]


class Shell:
    def __init__(self, name, directory):
        file, text = START_UP[name]
        self.lines, self.screen = Path.home() / "lines", b""
        (Path.home() / file).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / file).write_text(text)
        (Path.home() / ".zshenv").write_text("skip_global_compinit=1\n")
        # Else fish starts to parse every man page, in the background.
        (Path.home() / ".local/share/fish/generated_completions").mkdir(parents=True)
        (Path.home() / ".cache/fish/generated_completions").mkdir(parents=True)
        self.lines.touch()
        self.terminal, inner = pty.openpty()
        self.process = subprocess.Popen(
            [shutil.which(name), "-i"],
            cwd=directory,
            env=os.environ | {"TERM": "vt100"},
            preexec_fn=lambda: os.login_tty(inner),
        )
        os.close(inner)
        self.type("echo ready >> ~/lines\n")

    def type(self, keys):
        """The line that the keys write to the file."""
        self.lines.write_text("")
        os.write(self.terminal, keys.encode())
        deadline = time.monotonic() + 60
        while not (line := self.lines.read_text()).endswith("\n"):
            assert time.monotonic() < deadline, self.screen.decode()[-2000:]
            if select.select([self.terminal], [], [], 0.01)[0]:
                self.screen += (shown := os.read(self.terminal, 65536))
                if b"\x1b[0c" in shown:
                    os.write(self.terminal, b"\x1b[?1;0c")  # fish 4 waits to hear what terminal this is.
        return line.rstrip()

    def complete(self, typed):
        return self.type(f"{typed}\t\x14")

    def close(self):
        self.process.send_signal(signal.SIGKILL)
        os.close(self.terminal)
        self.process.wait()


@pytest.fixture(params=START_UP)
def shell(request, installed, project):
    project.publish({".lot/contract.toml": CONTRACT, "notes.txt": ""})
    project.git("tag", "v1.0")
    project.git("branch", "feature/weeks")
    project.git("push", "-q", "origin", "HEAD:release")
    project.passes("setup")
    shell = Shell(request.param, project.root)
    yield shell
    shell.close()


@pytest.mark.slow
def test_tab(shell, project):
    typed = [line.partition("[")[0] for line in LINES]
    assert [shell.complete(text) for text in typed] == [re.sub(r"[][]", "", line) for line in LINES]

    # A name that is shell syntax stays a name.
    project.git("branch", "odd$(id>ran)")
    line = shell.complete("git lot land odd")
    assert shell.type(f"echo {line} >> ~/lines\n") == "git lot land odd$(id>ran)"
    assert not (project / "ran").exists()

    shell.type("cd; echo moved >> ~/lines\n")
    assert shell.complete("git lot start pa") == "git lot start pa"
    assert b"fatal" not in shell.screen
    assert b"error:" not in shell.screen


def names(project, kind):
    done = project.run("git", "lot", f"--list-names={kind}")
    assert done.stderr == ""
    return done.stdout.split()


def test_names_with_no_contract(project):
    project.publish(PYTEST_PROJECT)
    assert (names(project, "gates"), names(project, "lots")) == (["test"], [])
    assert not (project / ".git/lot").exists()
    started = project.passes("start")["lot"]
    assert names(project, "lots") == [started]


def test_no_names_when_anything_is_wrong(local):
    assert names(local, "gates") == []
    local.commit({".lot/contract.toml": "gates = ["})
    assert names(local, "gates") == names(local, "lots") == names(local, "other") == []
