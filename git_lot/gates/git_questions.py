"""What a gate asked git about its checkout, from git's own trace."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from git_lot.repo.access_times import can_tell_reads, mark_unread, was_read
from git_lot.repo.checkout_repository import EMPTY_PACK_INDEX
from git_lot.runners.launch import Launch

_TRACE = "git-trace"
# Whoever looks up an object or a ref reads one of these, even a library or a git that has lost the variable.
_HISTORY_FILES = (f".git/{EMPTY_PACK_INDEX}", ".git/packed-refs")
# Git reads these for harmless commands too, so they count only if no command that we saw explains it.
_ALTERNATES, _INDEX = ".git/objects/info/alternates", ".git/index"
_WITHOUT_HISTORY = ("check-attr", "check-ignore", "config", "grep", "ls-files", "rev-parse", "var", "version")
_OF_COMMITS = ("cherry", "diff-tree", "format-patch", "log", "merge-base", "rev-list", "shortlog")
_RANGE = r"\.\.(?!/)|HEAD[~^]|@[~^]|@\{u|FETCH_HEAD|^origin\b|^[0-9a-f]{40}$"
# Options of `git ls-files` that show ids or sizes.
_SHOWS_CONTENT = r"-[a-z]*s[a-z]*$|--(stage|format|debug|eol)"
# `git diff HEAD` without one of these mostly checks that a generator has changed nothing.
_CHECKS_FILES = ("--check", "--diff-filter", "--name-only", "--name-status")


class GitQuestions(NamedTuple):
    about_history: bool  # anything whose answer may differ on another base
    about_staged: bool  # the change that is not committed yet
    about_range: bool  # commits
    about_content: bool  # of tracked files, as the index or the objects have it


class _Command(NamedTuple):
    name: str
    words: list[str]  # after the name

    @property
    def reads_history(self) -> bool:
        if self.name == "rev-parse":
            return not all(word.startswith("-") for word in self.words)
        return self.name not in _WITHOUT_HISTORY

    @property
    def reads_content(self) -> bool:
        if self.name == "ls-files":
            return any(re.match(_SHOWS_CONTENT, word) for word in self.words)
        return self.name == "grep" and "--cached" in self.words

    @property
    def reads_staged(self) -> bool:
        if self.name not in ("diff", "diff-index", "difftool"):
            return False
        if "--cached" in self.words or "--staged" in self.words:
            return True
        revisions = [word for word in self.words if not word.startswith("-")]
        return revisions[:1] == ["HEAD"] and any(word.startswith(_CHECKS_FILES) for word in self.words)

    def reads_range(self, target: str) -> bool:
        if self.name in _OF_COMMITS or (self.name == "show" and not any(":" in word for word in self.words)):
            return True
        return any(re.search(_RANGE, word) or f"/{word}".endswith(f"/{target}") for word in self.words)


def instrument(launch: Launch) -> None:
    """Make git trace its commands, and let the access times show who reads its files."""
    launch.env["GIT_TRACE2_EVENT"] = str(launch.scratch / _TRACE)
    mark_unread(launch.checkout, (*_HISTORY_FILES, _ALTERNATES, _INDEX))


def read(launch: Launch, target: str) -> GitQuestions:
    """Return what the gate asked. `target` is the name of the target branch."""
    commands = list(_commands(launch))
    # After a `git add`, the gate asks about its own changes.
    first_add = next((n for n, command in enumerate(commands) if command.name == "add"), None)
    history_files = _HISTORY_FILES if commands else (*_HISTORY_FILES, _ALTERNATES)
    is_blind = not can_tell_reads(launch.scratch)
    was_history_read = is_blind or any(was_read(launch.checkout / name) for name in history_files)
    was_index_read_unseen = not commands and was_read(launch.checkout / _INDEX)
    return GitQuestions(
        about_history=any(command.reads_history for command in commands) or was_history_read,
        about_staged=any(command.reads_staged for command in commands[:first_add]),
        about_range=any(command.reads_range(target) for command in commands),
        about_content=any(command.reads_content for command in commands) or was_index_read_unseen,
    )


def _commands(launch: Launch) -> Iterator[_Command]:
    """Yield the git commands in the order in which they began, but for those in other repositories."""
    words: dict[str, list[str]] = {}
    names, ours = {}, set()
    for event in _events(launch):
        process = str(event.get("sid"))
        if isinstance(argv := event.get("argv"), list):
            words.setdefault(process, []).extend(map(str, argv))
        elif event["event"] == "cmd_name":
            names[process] = str(event.get("name"))
        elif event.get("worktree") in launch.roots:
            ours.add(process)
    for process, name in names.items():
        argv = words.get(process, [])
        if process in ours and name in argv:
            yield _Command(name, argv[argv.index(name) + 1 :])


def _events(launch: Launch) -> Iterator[dict[str, object]]:
    wanted = tuple(b'{"event":"%s"' % kind for kind in (b"start", b"alias", b"cmd_name", b"def_repo"))
    if (trace := launch.scratch / _TRACE).is_file():
        with trace.open("rb") as lines:
            for line in lines:
                if line.startswith(wanted):
                    with suppress(ValueError):  # A process may be ended in the middle of a line.
                        yield json.loads(os.fsdecode(line))
