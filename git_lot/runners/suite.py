"""What a gate's command turns out to run, as read from the base tree."""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import literal
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint, Report, StartedRunner
from git_lot.rules.trees import Tree
from git_lot.runners.ecosystems import runner_named, runner_names, runners_with
from git_lot.runners.gate_commands import NAMES_RUNNER, GateCommands
from git_lot.runners.launch import INSIDE, Launch
from git_lot.runners.linters import config, loads
from git_lot.runners.linters.known import Linter
from git_lot.runners.manifests import text
from git_lot.runners.reads import noticing
from git_lot.runners.results.following import new_cases
from git_lot.runners.results.footprints import combined
from git_lot.runners.results.reading import merged, steady
from git_lot.runners.results.shortfalls import misses_coverage, with_tests
from git_lot.runners.runner import Call, Feature, Follows, HasThresholds, KeepsBuilds, Observes
from git_lot.runners.wrappers.scripts import is_check_script, is_shell, starts_programs


class Suite(Struct, frozen=True):
    runners: tuple[str, ...] = ()  # empty for a gate judged by its exit status alone
    protections: tuple[Protection, ...] = ()
    caches: tuple[str, ...] = ()  # untracked paths, from the root, that a checkout keeps between runs
    calls: tuple[tuple[Call, ...], ...] = ()  # each runner's
    linters: tuple[tuple[Linter, Call], ...] = ()
    # Runners that are only asked what they loaded, since the contract has the results read in another way.
    observed_only: tuple[tuple[str, tuple[Call, ...]], ...] = ()
    found_runners: tuple[str, ...] = ()  # all that are known to start, whether or not their results are read
    is_unread: bool = False  # the command may start others, so each run looks out for them
    suspect_scripts: tuple[str, ...] = ()  # its command and scripts, if they seem to start one
    has_later_checks: bool = False  # other commands follow a runner

    @property
    def instrumentation(self) -> object:
        """All that decides what a run tells. A stored run is reused only while this stays the same."""
        return self.runners, self.found_runners, self.is_unread, bool(self.suspect_scripts)

    @property
    def is_only_linters(self) -> bool:
        return bool(self.linters) and not (self.runners or self.is_unread)

    @property
    def can_stop(self) -> bool:
        """Whether a run can be ended early. Not with a runner that is only observed, whose report would not show it."""
        return not self.observed_only and self.any_runner_has(Feature.STOPS)

    def all_runners_have(self, feature: Feature) -> bool:
        """Return True if it has runners, and all of them have this feature."""
        return bool(self.runners) and all(feature in runner_named(name).features for name in self.runners)

    def any_runner_has(self, feature: Feature) -> bool:
        """Return True if any of its runners has this feature."""
        return any(feature in runner_named(name).features for name in self.runners)

    def directories(self, gate: Gate) -> list[str]:
        """Return the directories in which the gate is known to run something."""
        calls = [call for calls in self.calls for call in calls] + [call for _, call in self.linters]
        return list(dict.fromkeys([*(call.cwd for call in calls), gate.cwd]))

    def instrument(self, launch: Launch) -> None:
        """Arrange for per-test results, and remove any report that is already there."""
        if self.runners or self.linters or self.observed_only or self.is_unread:
            launch.results.mkdir(exist_ok=True)
            launch.env.pop(INSIDE, None)
        if self.observed_only:
            launch.env["GIT_LOT_OBSERVED_ONLY"] = " ".join(name for name, _ in self.observed_only)
        with noticing.around_hooks(launch, self.suspect_scripts) if self.is_unread else nullcontext():
            for name, calls in (*zip(self.runners, self.calls, strict=True), *self.observed_only):
                runner_named(name).instrument(launch, calls)
            loads.instrument(launch, self.linters)

    def started(self, launch: Launch) -> tuple[StartedRunner, ...]:
        """Return the runners that the run was seen to start, if the command does not show them all."""
        return noticing.read(launch) if self.is_unread else ()

    def read(self, launch: Launch, log: Path, exit_code: int) -> Report | None:
        """Return the runners' results as one report, or None if there are no runners.

        What can't be read is an incomplete report, never an exception.
        """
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

        unloaded = tuple(with_tests(report.unloaded, launch))
        # A missed threshold is no excuse where it may have kept a check from running.
        return replace(
            report, unloaded=unloaded, misses_coverage=not self.has_later_checks and misses_coverage(log)
        )

    def follower(self, launch: Launch) -> Callable[[], Sequence[Case]]:
        """Return a function that gives the tests that have ended since its last call."""
        return partial(
            new_cases, launch, [runner.follow(launch) for runner in runners_with(Follows, self.runners)]
        )

    def observe(self, launch: Launch) -> Footprint:
        """Return the files that the runners and linters loaded in the run."""
        try:
            reached = [name for name, _ in self.observed_only if launch.result_files(name, "*")]
            footprints = [
                runner.observe(launch) for runner in runners_with(Observes, (*self.runners, *reached))
            ]
            if self.linters:
                footprints.append(loads.observe(launch, self.linters))
            return combined(footprints)
        except (ValueError, OSError, RecursionError):
            return Footprint(is_complete=False)


def _reporting_calls(gate: Gate, graph: GateCommands) -> dict[str, list[Call]]:
    """Return the calls whose results are read, by runner. What the contract says wins over what was found."""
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


def _is_script(tree: Tree, path: str) -> bool:
    return is_shell(text(tree, path)) or bool(re.search(r"\.(sh|bash|mk)$|[Mm]akefile$", path))


def may_start_runner(tree: Tree, path: str) -> bool:
    """Return True if the file is a script, or names a runner and is no prose."""
    source = "" if path.endswith((".md", ".rst")) else text(tree, path)
    is_launcher = starts_programs(source) and is_check_script(tree, path, "")
    return is_launcher or _is_script(tree, path) or bool(re.search(NAMES_RUNNER, source))


def suite_for(
    gate: Gate, tree: Tree, started: Sequence[StartedRunner] = (), changed: Sequence[str] = ()
) -> Suite:
    """Follow the gate's command through the tree, and return its runners and the paths that they protect.

    `started` are runners that the command does not show. `changed` are the paths that the work changes.
    """
    graph = guessed = GateCommands(gate, tree)
    is_unread = graph.is_unread or bool(graph.uncertain_calls)
    if is_unread:
        guessed = GateCommands(gate, tree, guesses=True)
    for seen in started:
        call = Call(seen.program, seen.args, seen.cwd, tuple(guessed.texts))
        graph.calls.setdefault(seen.runner, []).append(call)
    if started or gate.runner in runner_names() or len(guessed.linters) > len(graph.linters):
        graph.harness, graph.partial = graph.harness + guessed.harness, guessed.partial
    # No text leads to a script whose own name is computed.
    for path in changed if started else ():
        if _is_script(tree, path) and re.search(NAMES_RUNNER, text(tree, path)):
            graph.harness.append(literal(path))
    reporting = _reporting_calls(gate, graph)
    protections = []
    caches: set[str] = set()
    if graph.harness or graph.partial:
        scripts = tuple(dict.fromkeys(graph.harness))
        protections.append(Protection(harness=scripts, partial=tuple(graph.partial), is_remembered=True))
    for name, calls in [*(graph.calls | reporting).items(), *graph.uncertain_calls.items()]:
        for call in calls:
            protections.append(protection := runner_named(name).protect(tree, call))
            protections += [runner.thresholds(protection) for runner in runners_with(HasThresholds, [name])]
            caches.update(runner.build_folder(tree, call) for runner in runners_with(KeepsBuilds, [name]))
    protections += [config.protect(tree, linter, call) for linter, call in guessed.linters]
    reported = tuple(tuple(calls) for calls in reporting.values())
    unread = [name for name in graph.calls if name not in reporting]
    observed_only = tuple(
        (name, tuple(graph.calls[name]))
        for name in unread
        if Feature.OBSERVES_ONLY in runner_named(name).features
    )
    return Suite(
        tuple(reporting),
        tuple(protections),
        tuple(sorted(caches)),
        reported,
        tuple(graph.linters),
        observed_only,
        has_later_checks=guessed.has_later_checks,
        found_runners=tuple(graph.calls | reporting),
        is_unread=is_unread and gate.runner != "none",
        suspect_scripts=(" ".join(gate.argv), *guessed.texts) if is_unread and guessed.reaches_runner else (),
    )
