"""Only the cores that the process may use are counted."""

import os

import pytest
from support import Project

from git_lot.scheduling.cores import usable_cores

V2, V1 = "0::/outer/inner\n", "5:memory:/other\n4:cpu,cpuacct:/job\n"


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        (V2, {}, 8),
        (V2, {"outer/inner/cpu.max": "max 100000\n"}, 8),
        (V2, {"outer/inner/cpu.max": "250000 100000\n"}, 3),
        (V2, {"outer/inner/cpu.max": "400000 100000\n", "outer/cpu.max": "200000 100000\n"}, 2),
        (V2, {"cpu.max": "50000 100000\n"}, 1),
        (V2, {"cpu.max": "1600000 100000\n"}, 8),
        (V1, {"cpu/job/cpu.cfs_quota_us": "-1\n", "cpu/job/cpu.cfs_period_us": "100000\n"}, 8),
        (V1, {"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
    ],
)
def test_the_least_of_the_affinity_and_the_quotas(tmp_path, monkeypatch, groups, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    Project(tmp_path).write({"proc/self/cgroup": groups})
    Project(tmp_path / "sys/fs/cgroup").write(files)
    assert usable_cores(tmp_path) == cores


def test_a_system_without_control_groups(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity", raising=False)
    assert usable_cores(tmp_path) == os.cpu_count()
