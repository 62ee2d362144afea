"""Agents' hosts: where each keeps its hooks and rules, and how ours are written among the user's own."""

import re
import shlex
from enum import StrEnum
from typing import Any

from msgspec import Struct

from git_lot.rules.results import Result

Settings = dict[str, Any]

_TIMEOUT = 60  # seconds; a nudge may have to take a first snapshot
DIRECTORY_SETTING = "lot.hookPath"
# A shared file names no machine's path. The default keeps an empty entry, which means ".", out of PATH.
_DIRECTORY_HERE = f'"$(git config --default ~/.local/bin {DIRECTORY_SETTING})"'
_DIRECTORY = rf"""{re.escape(_DIRECTORY_HERE)}|([^\s'";&|]|'[^']*'|"'")+"""
_OURS = rf'(env PATH="\$PATH":({_DIRECTORY}) )?git[- ]lot[- ]hook stop( --nudge)?'

ASKED_ABOUT = "revise, waive, approve, --test-command, --revise and --accept-revisions"
_CLAUDE_RULES = (
    *(f"Bash(*git*lot{gap}{name} *)" for name in ("revise", "waive", "approve") for gap in " -"),
    *(
        f"Bash(*git*lot* {flag}*)"
        for flag in ("--test-command", "--revise", "--accept-revisions", "--accept")
    ),
)
_CODEX_RULES = """\
# Written by 'git lot hook install'.
prefix_rule(pattern = ["git", "lot", ["revise", "waive", "approve"]], decision = "prompt")
prefix_rule(pattern = ["git-lot", ["revise", "waive", "approve"]], decision = "prompt")
prefix_rule(pattern = ["git", "lot", ["init", "start"], "--test-command"], decision = "prompt")
prefix_rule(pattern = ["git", "lot", "done", "--revise"], decision = "prompt")
prefix_rule(pattern = ["git", "lot", ["land", "verify"], ["--accept-revisions", "--accept"]], decision = "prompt")
"""
_GEMINI_RULES = """\
# Written by 'git lot hook install'.
[[rule]]
toolName = "run_shell_command"
commandRegex = '.*git.*lot([ -](revise|waive|approve) |.* --(test-command|revise|accept-revisions|accept))'
decision = "ask_user"
priority = 900
"""


class Host(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"
    CURSOR = "cursor"


class Protocol(Struct, frozen=True):
    """How one host's settings file holds hooks, and where its rules go that make the agent ask."""

    file: str  # in `.<host>/`
    events: tuple[str, ...]
    home_variable: str  # names the directory in place of `~/.<host>`
    names_parent: bool = False  # or, if this is set, the one that holds `.<host>`
    ticks: int = 1  # per second, in a timeout
    is_grouped: bool = True  # whether an event lists groups of hooks
    header: Settings = {}
    ask: tuple[str, ...] = ()  # rules for the settings' `permissions.ask`
    rules_file: tuple[str, str] | None = None  # or else a file of our own in `.<host>/`, and its text
    advice: str = ""


PROTOCOLS = {
    Host.CLAUDE: Protocol("settings.json", ("Stop", "SubagentStop"), "CLAUDE_CONFIG_DIR", ask=_CLAUDE_RULES),
    Host.CODEX: Protocol(
        "hooks.json",
        ("Stop", "SubagentStop"),
        "CODEX_HOME",
        rules_file=("rules/git-lot.rules", _CODEX_RULES),
        advice="Codex runs the hook once you have trusted it; its rules see an option only if that comes first",
    ),
    Host.GEMINI: Protocol(
        "settings.json",
        ("AfterAgent",),
        "GEMINI_CLI_HOME",
        names_parent=True,
        ticks=1000,
        rules_file=("policies/git-lot.toml", _GEMINI_RULES),
        advice="Gemini may ignore a project's rules; it reads those that --user writes",
    ),
    Host.CURSOR: Protocol(
        "hooks.json",
        ("stop", "subagentStop"),
        "CURSOR_CONFIG_DIR",
        is_grouped=False,
        header={"version": 1},
        advice=f"Cursor has no rules that make the agent ask; keep {ASKED_ABOUT} off its allowlist",
    ),
}


class Hooked(Result, kw_only=True):
    """What `hook install` and `hook uninstall` return."""

    path: str | None = None
    command: str | None = None
    changed: bool = False
    rules_path: str | None = None  # the file with the rules that make the agent ask


def stop_command(directory: str | None, *, nudge: bool) -> str:
    """Return the hook's command line, which adds our directory to the end of PATH, since a host may lack it.

    With no `directory`, it asks the clone's git config.
    """
    where = shlex.quote(directory) if directory else _DIRECTORY_HERE
    return f'env PATH="$PATH":{where} git-lot hook stop' + (" --nudge" if nudge else "")


def _hooks_of(settings: Settings, protocol: Protocol) -> dict[str, Any]:
    hooks = settings.get("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError("'hooks' is no object")
    for event in protocol.events:
        if not isinstance(hooks.get(event, []), list):
            raise ValueError(f"'hooks.{event}' is no list")
    return hooks


def _without_ours(entries: list[Any]) -> list[Any]:
    kept = []
    for entry in entries:
        fields = entry if isinstance(entry, dict) else {}
        if isinstance(group := fields.get("hooks"), list) and group:
            kept += [fields | {"hooks": others}] if (others := _without_ours(group)) else []
        elif not re.fullmatch(_OURS, str(fields.get("command"))):
            kept.append(entry)
    return kept


def with_hook(settings: Settings, protocol: Protocol, command: str) -> Settings:
    """Return the settings with our hook, once for each event. Raise ValueError if they have no place for it."""
    hooks = dict(_hooks_of(settings, protocol))
    handler = {"command": command, "timeout": _TIMEOUT * protocol.ticks}
    ours = {"hooks": [{"type": "command"} | handler]} if protocol.is_grouped else handler
    for event in protocol.events:
        present = hooks.get(event, [])
        if ours not in present or len(_without_ours(present)) != len(present) - 1:
            hooks[event] = [*_without_ours(present), ours]
    header = {key: value for key, value in protocol.header.items() if key not in settings}
    return header | settings | {"hooks": hooks}


def without_hook(settings: Settings, protocol: Protocol) -> Settings:
    """Return the settings without our hook, and without whatever held nothing else."""
    before = _hooks_of(settings, protocol)
    hooks = dict(before)
    for event in protocol.events:
        if hooks.get(event):
            hooks[event] = _without_ours(hooks[event])
            if not hooks[event]:
                del hooks[event]
    if hooks == before:
        return settings
    rest = _with_key(settings, "hooks", hooks)
    return {} if rest == protocol.header else rest


def with_rules(settings: Settings, protocol: Protocol, *, wanted: bool) -> Settings:
    """Return the settings with our rules that ask, or without them. Raise ValueError if they have no place."""
    if not protocol.ask:
        return settings
    permissions = settings.get("permissions", {})
    if not isinstance(permissions, dict) or not isinstance(present := permissions.get("ask", []), list):
        raise ValueError("'permissions.ask' is no list")
    if wanted:
        ask = present + [rule for rule in protocol.ask if rule not in present]
    else:
        ask = [rule for rule in present if rule not in protocol.ask]
    return (
        settings if ask == present else _with_key(settings, "permissions", _with_key(permissions, "ask", ask))
    )


def _with_key(settings: Settings, key: str, value: object) -> Settings:
    """Return the settings with this value, or without the key if the value is empty."""
    return {name: item for name, item in (settings | {key: value}).items() if value or name != key}
