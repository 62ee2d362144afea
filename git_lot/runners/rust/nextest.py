"""cargo-nextest, through a shim. It is protected and observed as `cargo test` is."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_file, join
from git_lot.runners.protecting import above, files_among
from git_lot.runners.results.recordings import add_recording_shim, read_recordings
from git_lot.runners.runner import Call, Detects, Observes, Repeats
from git_lot.runners.rust import cargo

PROGRAM, CONFIG = "cargo-nextest", cargo.NEXTEST_CONFIG


def _apart(launch: Launch) -> Launch:
    """Return the launch with a scratch directory of its own, since the same gate may run `cargo test --doc`."""
    return replace(launch, scratch=launch.scratch / "nextest")


class Nextest(cargo.CargoTests, Detects, Observes, Repeats):
    """Runs of it can't be followed, since it shows why a test failed only after its summary."""

    def recognises(self, call: Call) -> bool:
        return "nextest" in call.args[:2] and call.has("run", "r") and not call.has("--no-run")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        if not (is_file(tree, join(directory, CONFIG)) and is_file(tree, join(directory, "Cargo.toml"))):
            return None
        return Gate(("cargo", "nextest", "run", "--workspace"))

    def protect(self, tree: Tree, call: Call) -> Protection:
        protection = super().protect(tree, call)
        manifests = (join(call.cwd, f"{path}/..") for path in call.values("--manifest-path"))
        configs = [pattern for at in (call.cwd, *manifests) for pattern in above(at, (CONFIG,))]
        named = files_among(tree, call.cwd, call.values("--config-file"))
        return replace(protection, harness=(*protection.harness, *configs, *named))

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        super().instrument(launch, calls)
        apart = _apart(launch)
        apart.results.mkdir(parents=True)
        scripts = (cargo.INJECTED / "cargo-selection.sh", cargo.INJECTED / f"{PROGRAM}.sh")
        add_recording_shim(apart, *scripts, **cargo.selection_variables(launch))
        # Unless its own directory of programs is on PATH, cargo looks there first and would miss the shim.
        home = launch.env.get("CARGO_HOME") or os.path.join(launch.env.get("HOME", "/"), ".cargo")
        launch.env["PATH"] += f"{os.pathsep}{home}/bin"

    def read(self, launch: Launch, log: Path) -> list[Report]:
        from git_lot.runners.rust.nextest_output import parse

        return read_recordings(PROGRAM, _apart(launch), parse)

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        # Both the binary's id and the test's name may hold `::`, so each way to part them is offered.
        names = case.id.split("::")
        ways = ["::".join(names[at:]) for at in (1, 2) if names[at:] and "/" not in names[at]]
        if "--" in call.args:
            return tuple(ways)
        return ("--", "--exact", *ways)

    def observe(self, launch: Launch) -> Footprint:
        from git_lot.runners.rust.footprint import observe

        return observe("nextest", _apart(launch))


RUNNER = Nextest()
