"""Agents' hosts: where each keeps its hooks, and how ours is written among the user's own."""

import re
import shlex
from enum import StrEnum
from typing import Any

from msgspec import Struct

from git_lot.rules.results import Result

Settings = dict[str, Any]

_TIMEOUT = 60  # seconds; a nudge may have to take a first snapshot
_OURS = r"""(env PATH="\$PATH":([^\s'";&|]|'[^']*'|"'")+ )?git[- ]lot[- ]hook stop( --nudge)?"""


class Host(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"
    GEMINI = "gemini"
    CURSOR = "cursor"


class Protocol(Struct, frozen=True):
    """How one host's settings file holds hooks."""

    file: str  # in `.<host>/`
    events: tuple[str, ...]
    home_variable: str  # names the directory in place of `~/.<host>`
    names_parent: bool = False  # or, if this is set, the one that holds `.<host>`
    ticks: int = 1  # per second, in a timeout
    is_grouped: bool = True  # whether an event lists groups of hooks
    header: Settings = {}
    advice: str = ""


PROTOCOLS = {
    Host.CLAUDE: Protocol("settings.json", ("Stop", "SubagentStop"), "CLAUDE_CONFIG_DIR"),
    Host.CODEX: Protocol(
        "hooks.json",
        ("Stop", "SubagentStop"),
        "CODEX_HOME",
        advice="Codex runs it once you have trusted it there",
    ),
    Host.GEMINI: Protocol("settings.json", ("AfterAgent",), "GEMINI_CLI_HOME", names_parent=True, ticks=1000),
    Host.CURSOR: Protocol(
        "hooks.json", ("stop", "subagentStop"), "CURSOR_CONFIG_DIR", is_grouped=False, header={"version": 1}
    ),
}


class Hooked(Result, kw_only=True):
    """What `hook install` and `hook uninstall` return."""

    path: str | None = None
    command: str | None = None
    changed: bool = False


def stop_command(directory: str, *, nudge: bool) -> str:
    """Return the hook's command line, which adds our directory to the end of PATH.

    A host may lack it on its PATH, and another machine that shares the file may lack the directory.
    """
    return f'env PATH="$PATH":{shlex.quote(directory)} git-lot hook stop' + (" --nudge" if nudge else "")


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
    rest = {key: value for key, value in (settings | {"hooks": hooks}).items() if hooks or key != "hooks"}
    return {} if rest == protocol.header else rest
