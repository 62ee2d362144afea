"""Fitting hints to their reader: a pasted command keeps the user's options, and an agent is sent to a person."""

import re
import shlex
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from git_lot.cli.app import build
from git_lot.cli.syntax import Command, describe
from git_lot.cli.words import COMMANDS

# These say which work is meant, so they go along to other commands too.
_SHARED = ("--to", "--remote", "--amend", "--staged", "--cluster")
# Options that a hint's own option takes the place of.
_REPLACED = {
    "--message": ("--file",),
    "--review": ("--pick", "--batch"),
    "--staged": ("--all",),
    "--all": ("--staged",),
}
# A command in quotes is only mentioned. One that is meant to be pasted ends at a bracket or a stop.
_HINTED = r"""(?<!')git lot (\w+)((?: (?:'[^']*'|"[^"]*"|[^\s'"(),;&|])+)*)"""
_ASK = "ask a person to run this at a terminal: "
# How a hint that leads round a gate is reworded. What accepts a change with no question is not spelled out.
_LEFT_TO_A_PERSON = {
    r"(then|and): (?=git lot (?:revise|waive) )": rf"\1 {_ASK}",
    r"(?<!terminal): (?=git lot (?:revise|waive) )": f", {_ASK}",
    r"(?<=another way): (?=git lot init )": f", {_ASK}",
    r"(?<=to your gates): (?=git config )": f", {_ASK}",
    r"git lot (?:approve|done(?: --squash)? --revise) .*": "ask a person",
    r"run this again with --accept-revisions": "ask a person to accept it",
    r"--accept-revisions": "a person's acceptance",
}


class _Line(NamedTuple):
    options: list[tuple[str, list[str]]]  # each with its long name, and its words as they were typed
    arguments: list[str]


@cache
def _syntax(name: str) -> Command:
    return describe(build([name])).commands[name]


def _parse(name: str, args: Sequence[str]) -> _Line:
    """Split a command's words into options and arguments. Unlike the real parser, it keeps their spelling."""
    known = {flag: option for option in _syntax(name).options for flag in option.flags}
    line, words = _Line([], []), list(args)
    while words:
        word = words.pop(0)
        flag = word.partition("=")[0] if word.startswith("--") else word[:2]
        if word == "--":
            line.arguments.extend(words)
            break
        if flag not in known:
            line.arguments.append(word)
        elif known[flag].value and flag == word:
            line.options.append((known[flag].flags[-1], [word, words.pop(0) if words else ""]))
        elif not known[flag].value and flag != word and len(flag) == 2:
            words[:0] = [flag, f"-{word[2:]}"]  # Several in one, as in -sm.
        else:
            line.options.append((known[flag].flags[-1], [word]))
    return line


def _kept_words(given: Sequence[str], name: str, hinted: _Line) -> list[str]:
    """Return the words of the user's command line that the hinted command needs."""
    line = _parse(given[0], given[1:])
    own = {option for option, _ in hinted.options}
    own |= {other for option in own for other in _REPLACED.get(option, ())}
    wanted = {option.flags[-1] for option in _syntax(name).options} - own
    if name != given[0]:
        wanted &= set(_SHARED)
    words = [word for option, words in line.options if option in wanted for word in words]
    return words + line.arguments if name == given[0] and not hinted.arguments else words


def with_options(text: str, given: Sequence[str]) -> str:
    """Return the text with the options of `given`, the words after `git lot`, in each command that it names."""

    def completed(found: re.Match[str]) -> str:
        name, rest = found[1], found[2]
        if name not in COMMANDS:
            return found[0]
        kept = _kept_words(given, name, _parse(name, shlex.split(rest.rstrip("\\"))))
        return " ".join(["git lot", name, *map(shlex.quote, kept)]) + rest

    has_options = any(word != "--json" for word in given[1:])
    return re.sub(_HINTED, completed, text) if has_options and given[0] in COMMANDS else text


def left_to_a_person(text: str) -> str:
    """Return the text for a reader with no terminal, who may be an agent and must not change the rules alone."""
    for pattern, replacement in _LEFT_TO_A_PERSON.items():
        text = re.sub(pattern, replacement, text)
    return text
