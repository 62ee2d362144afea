"""`hook stop`: answer an agent's stop event. Whatever happens, it prints one JSON object and exits 0.

Hosts take other exit codes as orders. Start-up is nearly all of its cost, so it loads no more than it must.
"""

import json
import os
import select
import time

from git_lot.ledger.presence import check_presence

EVENT_BYTES = 8_000_000
_PATIENCE = 2  # seconds, for a host that leaves the pipe open with no whole event in it

Event = dict[str, object]


def answer_stop_event(*, nudges: bool) -> int:
    event: Event = {}
    answer: dict[str, str] = {}
    try:
        event = _read_event()
    except (OSError, ValueError, RecursionError) as error:
        _say(2, f"git lot: the stop event is ignored: {error}")
    # Cursor also tells of turns that failed, or that the user ended.
    nudges = nudges and event.get("status", "completed") == "completed"
    for directory in _directories(event):
        try:
            if nudges and (answer := _nudge(directory, event)):
                break
            check_presence(directory)
        except Exception as error:
            _say(2, f"git lot: the stop in {directory!r} is not checked: {error}")
    _say(1, json.dumps(answer))
    return 0


def _say(descriptor: int, line: str) -> None:
    try:  # noqa: SIM105 (contextlib is one more import)
        os.write(descriptor, f"{line}\n".encode(errors="backslashreplace"))
    except OSError:
        pass


def _read_event() -> Event:
    """Return the event as soon as it is whole, since the pipe may stay open."""
    data, deadline = bytearray(), time.monotonic() + _PATIENCE
    while select.select([0], [], [], max(0, deadline - time.monotonic()))[0]:
        if not (chunk := os.read(0, 1 << 20)):
            break
        data += chunk
        if len(data) > EVENT_BYTES:
            raise ValueError(f"it is larger than the limit of {EVENT_BYTES:,} bytes")
        if chunk.rstrip().endswith(b"}"):
            try:
                return _parse(data)
            except ValueError:
                continue
    return _parse(data) if data.strip() else {}


def _parse(data: bytearray) -> Event:
    event = json.loads(data.decode(errors="surrogateescape").removeprefix("\ufeff"))
    if not isinstance(event, dict):
        raise ValueError("it is no JSON object")
    return event


def _directories(event: Event) -> list[str]:
    cwd, roots = event.get("cwd"), event.get("workspace_roots")
    named = [cwd] if cwd or not isinstance(roots, list) else roots
    return [path for path in named if isinstance(path, str) and path] or ["."]


def _nudge(directory: str, event: Event) -> dict[str, str]:
    """Return the answer that sends the agent back, in its host's words, or an empty one to let it stop."""
    # The full ledger would wait minutes for a lock, and replace a damaged file.
    check_presence(directory, stamp=False)
    from git_lot.commands.nudge import nudge

    name = str(event.get("hook_event_name"))
    agent = [str(event.get(key, "")) for key in ("session_id", "conversation_id", "agent_id")]
    if not (reason := nudge(directory, agent, is_subagent=name.lower() == "subagentstop")):
        return {}
    is_cursor = name in ("stop", "subagentStop") or "workspace_roots" in event
    return {"followup_message": reason} if is_cursor else {"decision": "block", "reason": reason}
