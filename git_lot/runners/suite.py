"""What a gate's command turns out to run, as read from the base tree."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.call_graph import CallGraph
from git_lot.runners.following import new_cases
from git_lot.runners.footprints import combined
from git_lot.runners.launch import INSIDE, Launch
from git_lot.runners.linters import config, loads
from git_lot.runners.linters.known import Linter
from git_lot.runners.manifests import join
from git_lot.runners.results import merged, steady
from git_lot.runners.runner import Call, runner_named, runner_names
from git_lot.runners.thresholds import remembered_thresholds

__all__ = ["Suite", "detect_gates", "runner_names", "suite_for"]


class Suite(Struct, frozen=True):
    runners: tuple[str, ...] = ()  # empty for a gate judged by its exit status alone
    protections: tuple[Protection, ...] = ()
    caches: tuple[str, ...] = ()  # untracked paths, from the root, that a checkout keeps between runs
    calls: tuple[tuple[Call, ...], ...] = ()  # each runner's
    linters: tuple[tuple[Linter, Call], ...] = ()
    # Runners that are only asked what they loaded, since the contract has the results read in another way.
    watched: tuple[tuple[str, tuple[Call, ...]], ...] = ()

    @property
    def can_stop(self) -> bool:
        """Whether a run can be ended early. Not with a watched runner, whose report would not show it."""
        return not self.watched and any(runner_named(name).can_stop for name in self.runners)

    def instrument(self, launch: Launch) -> None:
        """Arrange for per-test results, and remove any report that is already there."""
        if self.runners or self.linters or self.watched:
            launch.results.mkdir(exist_ok=True)
            launch.env.pop(INSIDE, None)
        if self.watched:
            launch.env["GIT_LOT_WATCHED"] = " ".join(name for name, _ in self.watched)
        for name, calls in (*zip(self.runners, self.calls, strict=True), *self.watched):
            runner_named(name).instrument(launch, calls)
        loads.instrument(launch, self.linters)

    def read(self, launch: Launch, log: Path, exit_code: int) -> Report | None:
        """None only without runners. What can't be read is an incomplete report, never an exception."""
        if not self.runners:
            return None
        reports = []
        for name in self.runners:
            try:
                reports += runner_named(name).read(launch, log)
            except (ValueError, OSError, RecursionError) as error:
                reports.append(Report(incomplete=f"the {name} results can't be read: {error}"))
        # A script need not take every branch; tests that one runner no longer reports are missed by id.
        if not reports:
            ending = f"failed with status {exit_code}" if exit_code else "ended"
            advice = "" if exit_code else '; if this gate runs no tests, give it runner = "none"'
            why = f"the gate {ending} before {' or '.join(self.runners)} had begun to report{advice}"
            return Report(incomplete=why)
        report = steady(merged(reports), launch)
        if not (exit_code or report.unloaded):
            return report
        from git_lot.runners.shortfalls import misses_coverage, with_tests

        unloaded = tuple(with_tests(report.unloaded, launch))
        return replace(report, unloaded=unloaded, misses_coverage=misses_coverage(log))

    def follower(self, launch: Launch, log: Path) -> Callable[[], Sequence[Case]]:
        """Return a function that gives the tests that have ended since its last call."""
        follows = filter(None, (runner_named(name).follow for name in self.runners))
        return partial(new_cases, launch, [follow(launch, log) for follow in follows])

    def observe(self, launch: Launch) -> Footprint:
        try:
            reached = [name for name, _ in self.watched if launch.result_files(name, "*")]
            footprints = [runner_named(name).observe(launch) for name in (*self.runners, *reached)]
            if self.linters:
                footprints.append(loads.observe(launch, self.linters))
            return combined(footprints)
        except (ValueError, OSError, RecursionError):
            return Footprint(is_complete=False)


def _reporting_calls(gate: Gate, graph: CallGraph) -> dict[str, list[Call]]:
    """The calls whose results are read, by runner. What the contract says wins over what was found."""
    if gate.runner:
        name = gate.runner
    elif gate.report:
        name = "junit" if gate.report.endswith(".xml") else "tap"
    elif not graph.calls and (gate.min_passed or gate.strict):
        name = "tap"  # tests are to be counted, so the exit status is not enough
    else:
        return graph.calls
    if name == "none":
        return {}
    unseen = Call(name, (), gate.cwd, tuple(graph.texts))
    return {name: graph.calls.get(name, [unseen])}


def suite_for(gate: Gate, tree: Tree) -> Suite:
    graph = CallGraph(gate, tree)
    reporting = _reporting_calls(gate, graph)
    protections = []
    caches: set[str] = set()
    if graph.harness or graph.partial:
        scripts = tuple(dict.fromkeys(graph.harness))
        protections.append(Protection(harness=scripts, partial=tuple(graph.partial), is_remembered=True))
    for name, calls in [*(graph.calls | reporting).items(), *graph.uncertain_calls.items()]:
        runner = runner_named(name)
        for call in calls:
            protection = runner.protect(tree, call)
            protections.append(protection)
            if runner.threshold:
                protections.append(remembered_thresholds(protection, runner.threshold))
            caches.update(runner.caches(tree, call))
    protections += [config.protect(tree, linter, call) for linter, call in graph.linters]
    reported = tuple(tuple(calls) for calls in reporting.values())
    unread = [name for name in graph.calls if name not in reporting and runner_named(name).can_be_watched]
    watched = tuple((name, tuple(graph.calls[name])) for name in unread)
    return Suite(
        tuple(reporting), tuple(protections), tuple(sorted(caches)), reported, tuple(graph.linters), watched
    )


def detect_gates(tree: Tree, package: str = "") -> dict[str, Gate]:
    """The suites of a repository with no contract, or of one package in it, in normal form."""
    from git_lot.runners.detection import detect

    return detect(tree, join("", package))
