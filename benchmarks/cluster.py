"""Time a waiting gate, whole and split over 8 workers: python benchmarks/cluster.py [--seconds S] [--rounds N]

Whole processes, on a cluster that is started here on loopback. It exits 1 if the bound is missed.
"""

import argparse
import sys

from distributed import LocalCluster
from timing import edit, heading, medians, publish, row, run, scratch, timed

WORKERS, FILES, BOUND = 8, 32, 0.2
CONTRACT = '[gates.test]\nrun = "python -m pytest -q"\nsplit = true\n'
TEST = "import time\n\nimport app\n\n\ndef test_waits():\n    time.sleep(app.SECONDS)\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=80, help="that the gate waits in all")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    loopback = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with scratch() as place, LocalCluster(n_workers=WORKERS, threads_per_worker=1, **loopback) as cluster:
        files = {f"test_{number}.py": TEST for number in range(FILES)}
        files |= {".lot/contract.toml": CONTRACT, ".gitignore": "__pycache__/\n.pytest_cache/\n"}
        work = publish(place / "work", files | {"app.py": f"SECONDS = {options.seconds / FILES}\n"})
        verify = ("git-lot", "verify", "--cluster", cluster.scheduler_address)

        def split():
            edit(work / "app.py")
            return timed(work, *verify)

        run(work, *verify)  # The workers get the objects, and the ledger each file's time.
        seconds = medians(
            options.rounds, whole=lambda: timed(work, "python", "-m", "pytest", "-q"), split=split
        )
    ratio = seconds["split"] / seconds["whole"]
    heading("By hand", f"`verify` on {WORKERS} workers", "Ratio", "Bound")
    row(f"{seconds['whole']:.1f} s", f"{seconds['split']:.1f} s", f"{ratio:.2f}", BOUND)
    return ratio > BOUND


if __name__ == "__main__":
    sys.exit(main())
