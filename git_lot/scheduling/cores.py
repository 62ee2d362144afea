"""Counts the cores that this process may use."""

import os
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from git_lot.repo.files import content_of


def usable_cores(root: Path = Path("/")) -> int:
    """Return the number of cores that both the affinity mask and a container's quota allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas(root)])


def _quotas(root: Path) -> Iterator[int]:
    """Yield the limit, in cores, of this process's control group and of each group above it."""
    top = root / "sys/fs/cgroup"
    for line in os.fsdecode(content_of(root / "proc/self/cgroup") or b"").splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for place in (group, *group.parents):
            words = []
            if not controllers:  # cgroup v2
                words = _words_of(top / place / "cpu.max")
            elif "cpu" in controllers.split(","):
                folder = top / "cpu" / place
                words = _words_of(folder / "cpu.cfs_quota_us") + _words_of(folder / "cpu.cfs_period_us")
            if len(words) == 2 and words[0].isdigit():  # With no limit it is `max` or -1.
                yield ceil(int(words[0]) / int(words[1]))


def _words_of(file: Path) -> list[bytes]:
    return (content_of(file) or b"").split()
