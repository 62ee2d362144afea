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
_ENDED = ("completed", "failed", "killed", "stopped", "cancelled")  # of a task in the background

Event = dict[str, object]


def answer_stop_event(*, nudges: bool) -> int:
    event: Event = {}
    answer: dict[str, str] = {}
    try:
        event = _read_event()
    except (OSError, ValueError, RecursionError) as error:
        _say(2, f"git lot: the stop event is ignored: {error}")
    # Claude Code's internal agents, such as the one that suggests prompts, have an empty type.
    is_internal = _is_of_subagent(event) and event.get("agent_type") == ""
    for directory in [] if is_internal else _directories(event):
        try:
            if answer := _answer(directory, event, nudges=nudges):
                break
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


def _is_of_subagent(event: Event) -> bool:
    return str(event.get("hook_event_name")).lower() == "subagentstop"


def _is_paused(event: Event) -> bool:
    """Return True if the agent only waits for a task in the background, which will wake it."""
    tasks = event.get("background_tasks")
    listed = [task for task in tasks if isinstance(task, dict)] if isinstance(tasks, list) else []
    kinds = [task.get("type") for task in listed if task.get("status") not in _ENDED]
    # A subagent's event lists the whole session's tasks, itself among them.
    return "shell" in kinds if _is_of_subagent(event) else bool(kinds)


def _answer(directory: str, event: Event, *, nudges: bool) -> dict[str, str]:
    """Return the answer that sends the agent back or tells the person, in the host's words, or an empty one."""
    has_stopped = not _is_paused(event)
    # This comes first, since the full ledger would wait minutes for a lock, and replace a damaged file.
    may_have_news = check_presence(directory, stamp=False)
    reminder = news = ""
    # Cursor also tells of turns that failed, or that the user ended.
    if (nudges or may_have_news) and event.get("status", "completed") == "completed":
        from git_lot.commands.nudge import Agent, at_stop

        session = [str(event.get(key, "")) for key in ("session_id", "conversation_id")]
        agent = Agent(session, str(event.get("agent_id", "")), _is_of_subagent(event))
        reminder, news = at_stop(directory, agent, nudges=nudges and has_stopped)
    if has_stopped and not reminder:
        check_presence(directory)
    if not (reminder or news):
        return {}
    if event.get("hook_event_name") in ("stop", "subagentStop") or "workspace_roots" in event:
        # Cursor shows the person nothing but the chat.
        return {"followup_message": reminder or f"Tell the user this, and change nothing:\n{news}"}
    return {"decision": "block", "reason": reminder} if reminder else {"systemMessage": news}
