"""`hook install` and `hook uninstall`: edit a host's settings file, and keep all else in it."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from git_lot.repo.files import content_of
from git_lot.rules.hosts import PROTOCOLS, Hooked, Host, Settings, with_hook, with_rules, without_hook
from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.problems import Code, LotError

_BOM = "\ufeff"


def set_hook(host: Host, project: Path | None, command: str | None) -> Hooked:
    """Put our hook and rules into the project's settings, or else the user's. With no `command`, take them out."""
    protocol = PROTOCOLS[host]
    path = _directory(host, project) / protocol.file
    result = Hooked(path=str(path), command=command)
    try:
        text = _read(path)
        before = _parse(text)
        after = with_hook(before, protocol, command) if command else without_hook(before, protocol)
        after = with_rules(after, protocol, wanted=bool(command))
        content = _laid_out_like(text, after)
    except (ValueError, RecursionError) as error:
        hint = "make it plain JSON in UTF-8, with no comments"
        hint += f", or add this to its '{protocol.events[0]}' hooks yourself: {command}" if command else ""
        message = f"'{path}' can't be edited, and is left as it is: {error}"
        raise LotError.of(Code.SETTINGS_INVALID, message, hint, path=str(path)) from None
    result.rules_path = str(path) if protocol.ask else None
    if protocol.rules_file:
        name, rules = protocol.rules_file
        result.rules_path, wanted = str(path.parent / name), rules.encode() if command else None
        if content_of(path.parent / name) != wanted:
            result.changed = True
            _store(path.parent / name, wanted)
    if after != before:
        result.changed = True
        _store(path, content if after or path.is_symlink() else None)
    if command and result.changed and project:
        result.notes.append("other worktrees get this once it has landed; --user covers them all at once")
    if command and result.changed and protocol.advice:
        result.notes.append(protocol.advice)
    return result


def _store(path: Path, content: bytes | None) -> None:
    """Write the file. With no content, remove it, and its folder if that holds nothing else."""
    if content is not None:
        _replace(Path(os.path.realpath(path)), content)
        return
    path.unlink()
    with suppress(OSError):
        path.parent.rmdir()


def _directory(host: Host, project: Path | None) -> Path:
    chosen = os.environ.get(PROTOCOLS[host].home_variable)
    if chosen and not project and not PROTOCOLS[host].names_parent:
        return Path(chosen)
    return (project or Path(chosen or Path.home())) / f".{host}"


def _read(path: Path) -> str:
    if path.exists() and (not path.is_file() or path.stat().st_size > CONFIG_BYTES):
        raise ValueError(f"it is no file of at most {CONFIG_BYTES:,} bytes")
    return (content_of(path) or b"").decode()


def _unique(pairs: list[tuple[str, Any]]) -> Settings:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object in it has the same key twice")
    return found


def _parse(text: str) -> Settings:
    body = text.removeprefix(_BOM)
    settings = json.loads(body, object_pairs_hook=_unique) if body.strip() else {}
    if not isinstance(settings, dict):
        raise ValueError("it holds no JSON object")
    return settings


def _laid_out_like(text: str, settings: Settings) -> bytes:
    """Return the settings as JSON, with the text's own byte-order mark, indentation and line ends."""
    indent = re.search(r'\n([ \t]+)"', text)
    body = json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False, allow_nan=False)
    body += "" if text.endswith("}") else "\n"
    body = body.replace("\n", "\r\n") if "\r\n" in text else body
    # A lone surrogate goes back as the escape that it came from.
    return ((_BOM if text.startswith(_BOM) else "") + body).encode(errors="backslashreplace")


def _replace(file: Path, content: bytes) -> None:
    """Write the file atomically, and never more readable than it was: settings may hold keys."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=file.parent, prefix=f"{file.name}.", delete=False) as draft:
        try:
            draft.write(content)
            draft.flush()
            os.fsync(draft.fileno())
            if file.exists():
                shutil.copymode(file, draft.name)
            else:
                os.chmod(draft.name, 0o644)
            os.replace(draft.name, file)
        finally:
            Path(draft.name).unlink(missing_ok=True)
