"""Putting a tree through its gates: the candidate, then the replay and the base that it is held to."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from git_lot.gates.engine import Finished
from git_lot.gates.inputs import cut, sees
from git_lot.gates.job import Job
from git_lot.gates.schedule import run_side_by_side
from git_lot.lots.rulebook import Rulebook, Standard
from git_lot.lots.session import Session
from git_lot.rules import judge
from git_lot.rules.paths import ProtectedChange
from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.reports import RAN, Run
from git_lot.rules.results import GateResult, Judgement, On
from git_lot.rules.trees import EMPTY_TREE, FILE, Entry


class Trial:
    def __init__(
        self,
        session: Session,
        rules: Rulebook,
        *,
        is_workspace: bool,
        on: On = "candidate",
        reuse: bool = True,
        authority: Callable[[], None] = lambda: None,
    ) -> None:
        self._session, self._rules, self._engine = session, rules, session.engine
        self._is_workspace, self._on, self._reuse, self._authority = is_workspace, on, reuse, authority
        self._finished: dict[str, dict[str, Finished]] = {name: {} for name in rules.gates}

    def refusals(self, names: Collection[str]) -> Iterator[Problem]:
        for name in names:
            try:
                self._engine.program(self.job(name, self._rules.tree, self._on))
            except LotError as error:
                yield from error.problems

    def job(self, name: str, tree: str, on: On) -> Job:
        rules = self._rules
        return Job(
            name=name,
            gate=rules.gates[name],
            suite=rules.suites[name],
            on=on,
            tree=tree,
            base_tree=rules.terms.base_tree,
            parent=rules.parent,
            borrow=rules.terms.contract.borrow,
            is_workspace=self._is_workspace,
        )

    def cut(self, name: str, tree: str) -> str:
        session, rules = self._session, self._rules
        return cut(session.repo, session.ledger, rules.gates[name].inputs, tree, rules.terms.base_tree)

    def run(self, name: str, tree: str, on: On) -> Run:
        tree = self.cut(name, tree)
        if tree not in self._finished[name]:
            job = self.job(name, tree, on)
            finished = None
            # The baseline that `verify` used serves a landing too, whatever lockfile the base has.
            if on == "base" and self._reuse and not self._is_workspace:
                finished = self._engine.recall(replace(job, is_workspace=True))
            if finished is None or not judge.is_whole(finished.run):
                finished = self._engine.run(job, reuse=self._reuse, before=self._authority)
            self._finished[name][tree] = finished
        return self._finished[name][tree].run

    def baseline(self, name: str, tree: str) -> Run | None:
        try:
            return None if self.cut(name, tree) == EMPTY_TREE else self.run(name, tree, "base")
        except LotError as error:
            if error.code in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
                return None
            raise

    def with_originals(self, touches: Sequence[ProtectedChange]) -> str:
        """The candidate with these protected files put back."""
        objects, entries = self._session.repo.objects, {}
        for touch in touches:
            if isinstance(touch.original, bytes):
                present = objects.tree(self._rules.tree).entry(touch.path)
                entries[touch.path] = Entry(
                    present.mode if present else FILE, objects.write_blob(touch.original)
                )
        whole = {touch.path: touch.original for touch in touches if not isinstance(touch.original, bytes)}
        return objects.edit(self._rules.tree, {**whole, **entries})

    def _replay(
        self, name: str, touches: Sequence[ProtectedChange], into: Judgement
    ) -> tuple[Run | None, list[Problem]]:
        gate = self._rules.gates[name]
        seen = [touch for touch in touches if touch.needs_replay and sees(gate.inputs, touch.path)]
        problems = [judge.unreplayable_problem(name, touch.path) for touch in seen if not touch.is_replayable]
        if not (touched := [touch.path for touch in seen if touch.is_replayable]):
            return None, problems
        tree = self.with_originals(touches)
        replay = self.run(name, tree, "replay")
        if not judge.misses_only_coverage(replay, touched):
            return replay, problems + judge.replay_problems(name, gate, replay, touched)
        self._finished[name][self.cut(name, tree)].result.outcome = "pass"
        into.notes.append(
            f"the original tests of '{name}' pass; only the new ones meet its coverage threshold"
        )
        return replay, problems

    def _held_to(self, name: str, run: Run, standard: Standard, into: Judgement) -> Iterator[Problem]:
        rules = self._rules
        replay, problems = self._replay(name, rules.touches(name, standard.originals), into)
        yield from problems
        if run.report is not None:
            base = self.baseline(name, standard.baseline)
            if not judge.is_whole(base) and standard is rules.standards[0]:
                into.notes.append(
                    f"the base gave no complete report for '{name}', so the replay stands in for it"
                )
            report = replay.report if replay else None
            yield from judge.comparison_problems(name, run.report, base, report, standard.allowance(name))

    def _each(
        self, names: Collection[str], problems_of: Callable[[str], list[Problem]], into: Judgement
    ) -> None:
        found: dict[str, list[Problem]] = {}

        def holds(name: str) -> bool:
            found[name] = problems_of(name)
            return not found[name]

        gates = {name: gate for name, gate in self._rules.gates.items() if name in names}
        left_out = []
        try:
            left_out = run_side_by_side(gates, holds, self._engine.cancellation)
        finally:
            for name in gates:
                into.gates += [finished.result for finished in self._finished[name].values()]
                into.add(*found.get(name, ()))
                if name in left_out:
                    into.gates.append(GateResult(name, self._on, "not-run", why="a gate before it failed"))

    def green(
        self, into: Judgement, names: Collection[str], vouched: Mapping[str, list[GateResult]] = {}
    ) -> None:
        """`vouched` gates have a trusted verifier's results, and are not run."""
        rules = self._rules

        def problems_of(name: str) -> list[Problem]:
            gate, run = rules.gates[name], self.run(name, rules.tree, self._on)
            if problems := judge.run_problems(name, gate, run):
                touches = rules.touches(name, rules.originals)
                if judge.is_silent(run) and any(touch.needs_replay for touch in touches):
                    into.notes.append(judge.changed_runner_note(name))
                return problems
            into.skipped += (
                [case.id for case in run.report.cases if case.outcome not in RAN] if run.report else []
            )
            problems += judge.threshold_problems(name, gate, run)
            return problems + [
                p for standard in rules.standards for p in self._held_to(name, run, standard, into)
            ]

        into.gates += [result for name in names for result in vouched.get(name, ())]
        self._each([name for name in names if name not in vouched], problems_of, into)

    def red(self, into: Judgement, names: Collection[str], since: str, stubs: tuple[str, ...]) -> None:
        """`since` is the tree that the test writer began with; `stubs` are the other paths that may change."""
        rules, reds = self._rules, []
        touches = rules.all_touches(since)
        protected = {touch.path for touch in touches if touch.only_protected}
        for path, _, _ in self._session.repo.objects.diff(since, rules.tree):
            if path not in protected and not matches(stubs, path):
                hint = (
                    f"put it back (git restore {shlex.quote(path)}); only a stage's own 'scope' permits stubs"
                )
                into.add(Problem(Code.WRONG_RED, f"'{path}' is no test, and was changed", hint, path=path))
        changed = {touch.path for touch in rules.all_touches(rules.terms.base_tree)}
        if not touches:
            into.add(
                Problem(
                    Code.NOT_RED, "no test was added or changed", "write a test that fails on an assertion"
                )
            )
        if into.problems:
            return

        def problems_of(name: str) -> list[Problem]:
            gate, run, standard = rules.gates[name], self.run(name, rules.tree, self._on), rules.standards[0]
            base = self.baseline(name, standard.baseline)
            failing, problems = judge.red_problems(name, gate, run, base, changed)
            reds.extend(failing)
            if run.report and not problems:
                problems += judge.comparison_problems(name, run.report, base, None, standard.allowance(name))
            return problems

        # A linter or a lot's own speed check can't be expected to pass before the code exists.
        self._each([name for name in names if rules.suites[name].runners], problems_of, into)
        if not reds and not into.problems:
            hint = "make a new or changed test fail on an assertion about the missing behaviour"
            into.add(Problem(Code.NOT_RED, "no new or changed test fails", hint))
