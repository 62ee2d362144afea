"""Linking the installed man pages and completions into the places where man and the shells look."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from importlib.metadata import files
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from git_lot.rules.problems import Code, LotError

# Below a `share` directory, in an installation and in the user's home alike.
PLACES = {
    "man": "man/",
    "bash": "bash-completion/completions/",
    "zsh": "zsh/site-functions/",
    "fish": "fish/",
}


class Supplied(Struct):
    """One man page or completion file. A `foreign` one is not ours, and is left alone."""

    kind: str
    path: str
    state: Literal["linked", "present", "foreign", "removed"]


class _Shipped(NamedTuple):
    kind: str
    share: Path
    name: str

    @property
    def source(self) -> Path:
        return self.share / self.name

    @property
    def link(self) -> Path:
        return _data_home() / self.name


def _data_home() -> Path:
    chosen = os.environ.get("XDG_DATA_HOME", "")
    return Path(chosen) if os.path.isabs(chosen) else Path.home() / ".local/share"


def supply() -> Iterator[Supplied]:
    """Link each file that is out of reach, and yield the state of all. An upgrade shows through a link."""
    for item in _shipped():
        if item.link.resolve() == item.source.resolve():
            yield Supplied(item.kind, str(item.link), "present")
        elif _is_ours(item):
            item.link.unlink()
            yield _link(item)
        elif os.path.lexists(item.link):
            yield Supplied(item.kind, str(item.link), "foreign")
        elif _is_searched(item):
            yield Supplied(item.kind, str(item.source), "present")
        else:
            yield _link(item)


def withdraw() -> Iterator[Supplied]:
    """Remove our links, and yield each."""
    for item in filter(_is_ours, _shipped()):
        item.link.unlink()
        yield Supplied(item.kind, str(item.link), "removed")


def _man_finds_pages() -> bool:
    command = ["man", "-w", "git-lot"]
    return not subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode


def steps_left(supplied: list[Supplied]) -> Iterator[str]:
    """Yield what only the user can do, since we edit no start-up file."""
    home = _data_home()
    if shutil.which("man") and not _man_finds_pages():
        place = shlex.quote(str(home / "man"))
        yield f'man does not look there yet; add to your shell\'s profile: export MANPATH={place}:"$MANPATH"'
    is_in_home = any(item.kind == "zsh" and Path(item.path).is_relative_to(home) for item in supplied)
    if is_in_home and shutil.which("zsh"):
        place = shlex.quote(str(home / PLACES["zsh"]))
        yield f"for zsh, have this in ~/.zshrc before compinit: fpath=({place} $fpath)"


def _shipped() -> list[_Shipped]:
    """Return the man pages and completions of this installation."""
    shipped = []
    for record in sorted(files("git-lot") or ()):
        name = str(record).partition("../share/")[2]
        source = Path(os.path.normpath(str(record.locate())))
        for kind, place in PLACES.items():
            if name.startswith(place) and source.is_file():
                shipped.append(_Shipped(kind, source.parents[name.count("/")], name))
    if not shipped:
        message = "this installation has no man pages or completions"
        raise LotError.of(Code.NOT_FOUND, message, "install git-lot again, with pip, pipx or uv tool")
    return shipped


def _link(item: _Shipped) -> Supplied:
    item.link.parent.mkdir(parents=True, exist_ok=True)
    item.link.symlink_to(item.source)
    return Supplied(item.kind, str(item.link), "linked")


def _is_ours(item: _Shipped) -> bool:
    """Return True if the link leads to this file in some installation of git-lot, which may be gone."""
    if not item.link.is_symlink():
        return False
    prefix, _, name = os.readlink(item.link).rpartition("/share/")
    is_installation = Path(prefix, "bin/git-lot").exists() or not item.link.exists()
    return name == item.name and os.path.isabs(prefix) and is_installation


def _is_searched(item: _Shipped) -> bool:
    """Return True if man or the shell finds the file where it was installed."""
    if item.kind == "man":
        # man looks beside each directory of PATH.
        return str(item.share.with_name("bin")) in os.get_exec_path()
    # bash-completion and fish follow XDG_DATA_DIRS; zsh knows only its own prefix.
    chosen = os.environ.get("XDG_DATA_DIRS") if item.kind != "zsh" else None
    return item.share in map(Path, (chosen or "/usr/local/share:/usr/share").split(":"))
