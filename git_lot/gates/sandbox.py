"""The bubblewrap mount: the checkout at the workspace's own path, and the real things out of reach."""

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from git_lot.repo.repository import Repository
from git_lot.repo.tracing import traced
from git_lot.rules.problems import Code, LotError
from git_lot.runners.environments.borrowed import Mount

_ISOLATION = ("--dev-bind", "/", "/", "--unshare-pid", "--die-with-parent", "--proc", "/proc")


def bubblewrap_fault() -> str:
    """Say why bubblewrap can't be used on this machine; empty if it can."""
    if sys.platform != "linux":
        return "it exists only on Linux"
    if not (program := shutil.which("bwrap")):
        return "it is not installed"
    here = str(Path(__file__).parent)
    probe = [program, *_ISOLATION, "--overlay-src", here, "--tmp-overlay", here, "true"]
    with traced("probe bubblewrap"):
        done = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode == 0:
        return ""
    return done.stderr.decode(errors="replace").strip() or "it fails to start"


def uses_bubblewrap(repo: Repository) -> bool:
    mode = repo.config.get("lot.sandbox") or "auto"
    if mode not in ("auto", "bubblewrap", "none"):
        hint = "set it to auto, bubblewrap or none"
        raise LotError.of(Code.SETTINGS_INVALID, f"'lot.sandbox' is '{mode}'", hint)
    if mode == "none":
        return False
    fault = bubblewrap_fault()
    if fault and mode == "bubblewrap":
        hint = "install bubblewrap 0.11 or later, or do without: git config lot.sandbox none"
        raise LotError.of(Code.COMMAND_MISSING, f"'lot.sandbox' asks for bubblewrap, but {fault}", hint)
    return not fault


def bubblewrap(
    repo: Repository,
    checkout: Path,
    root: Path,
    scratch: Path,
    stores: Mapping[Path, Path],
    mounts: Sequence[Mount],
    cwd: str,
) -> list[str]:
    """Return the words to put before a gate's command. Sources are paths outside the sandbox."""
    argv: list[str | Path] = [shutil.which("bwrap") or "bwrap", *_ISOLATION]
    # A worktree inside another is hidden with it.
    places = [place for place in (root, *repo.roots) if set(repo.roots).isdisjoint(place.parents)]
    for hidden in (repo.cache_root, repo.common_dir):
        if not any(hidden.is_relative_to(place) for place in places):
            argv += ["--tmpfs", hidden]
    # The checkout at its own path and the temporary folder, in one mount.
    argv += ["--bind", checkout.parents[1], checkout.parents[1]]
    for place in dict.fromkeys([*places, root]):
        if place != checkout:
            argv += ["--bind", checkout, place]
    argv += ["--bind", scratch, scratch]
    for store, place in stores.items():
        argv += ["--ro-bind", store, place]
    for source, target in mounts:
        if not source.is_dir():
            argv += ["--ro-bind", source, target]
        else:
            argv += ["--overlay-src", source, "--tmp-overlay", target]
    return [*map(str, argv), "--chdir", str(root / cwd), "--"]
