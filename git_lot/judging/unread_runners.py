"""Judges a gate by the tests of the runners that it turns out to start, where its command does not show them.

The base says which those are, since the work could hide one. What this clone remembers only saves runs.
"""

from collections.abc import Callable

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.judging.base_tests import trial_of_base
from git_lot.judging.policy import Policy
from git_lot.judging.request import GateJudge
from git_lot.ledger.memos import Memo
from git_lot.rules.reports import StartedRunner
from git_lot.rules.results import Judgement
from git_lot.runners.suite import may_start_runner
from git_lot.scheduling.runs import Conditions
from git_lot.scheduling.scheduler import Scheduler
from git_lot.scheduling.trial import Trial

Calls = tuple[StartedRunner, ...]
_STARTED = Memo("runners behind an unread command", Calls)


class _Noticed(Exception):
    """A run started runners that the gate was not being judged by."""

    def __init__(self, calls: Calls) -> None:
        self.calls = calls


class UnreadRunners:
    def __init__(
        self, engine: Engine, policy: Policy, name: str, job: Callable[[Policy], Job], conditions: Conditions
    ) -> None:
        """Prepare to judge the gate `name`. `job` gives its job for the work under a policy."""
        self._engine, self._policy, self._name, self._job = engine, policy, name, job
        self._conditions, self._suite = conditions, policy.suites[name]
        self._gate = name, policy.gates[name]

    def judge(self, judge: GateJudge, found: Judgement, *, may_skip_work: bool) -> None:
        """Judge the gate, and start again whenever a run shows a runner that the policy did not know.

        `may_skip_work` says that `judge` runs only tests, and so may never start the work's command.
        """
        name, remembered = self._name, self._policy.ledger.recall(_STARTED, self._gate)
        # The base of a gate with runners is run or listed in any case.
        is_in_doubt = not self._suite.runners and (may_skip_work or self._could_be_hidden())
        is_asked = bool(remembered) or is_in_doubt
        calls = self._of_base(remembered or (), found) if is_asked else ()
        while True:
            if calls and not remembered:
                why = "through a command that can't be read, so it ran again to be judged by its tests"
                found.notes.append(f"'{name}' started {calls[0].runner} {why}")
            try:
                return judge(*self._prepared(calls, stops_at_others=True), found)
            except _Noticed as noticed:
                found.clear()
                if not is_asked:
                    calls, is_asked = self._of_base(noticed.calls, found), True
                # The work's arguments could name its own code as harness.
                calls += tuple(replace(call, args=()) for call in self._unknown(noticed.calls, calls))

    def _could_be_hidden(self) -> bool:
        """Return True if the work may have kept a runner from starting."""
        originals = self._policy.repo.objects.tree(self._policy.originals)
        changes = self._policy.repo.objects.diff(originals.oid, self._policy.tree)
        if changes and self._suite.suspect_scripts:
            return True
        # A protected script is put back in a replay, which shows what it starts.
        others = (path for path, _, _ in changes if not self._policy.protected[self._name].is_harness(path))
        return any(may_start_runner(originals, path) for path in others)

    def _unknown(self, started: Calls, known: Calls = ()) -> Calls:
        """Return the started runners that are neither read from the command nor among the `known`."""
        names = {*self._suite.found_runners, *(call.runner for call in known)}
        return tuple(call for call in started if call.runner not in names)

    def _prepared(self, calls: Calls, *, stops_at_others: bool) -> tuple[Policy, Scheduler]:
        """Return a policy and a scheduler for the gate with these runners too."""
        policy = self._policy.with_runners(self._name, calls)

        def check(trial: Trial) -> None:
            if not (others := self._unknown(trial.started, calls)):
                return
            # A runner that the work adds to a script counts once it has landed, as one that we can read does.
            edits = policy.protected_changes(policy.originals, [self._name])
            has_own_scripts = any(policy.protected[self._name].is_harness(edit.path) for edit in edits)
            if not (has_own_scripts and trial.job.on in ("candidate", "landing")):
                raise _Noticed(others)

        conditions = replace(self._conditions, after_each=check) if stops_at_others else self._conditions
        return policy, Scheduler(self._engine, self._job(policy), conditions)

    def _of_base(self, guess: Calls, found: Judgement) -> Calls:
        """Return the unread runners that the base starts. With the right guess, its run serves the verdict too."""
        base = self._base_under(guess)
        started = self._unknown(base.started) if base else ()
        # Only under a runner's own hook can we tell those that its tests start.
        if started and {call.runner for call in started} != {call.runner for call in guess}:
            base = self._base_under(started)
        if base is None:
            return ()
        found.show(base.result())
        started = self._unknown(base.started)
        self._policy.ledger.remember(_STARTED, self._gate, started)
        return started

    def _base_under(self, calls: Calls) -> Trial | None:
        policy, scheduler = self._prepared(calls, stops_at_others=False)
        return trial_of_base(policy, scheduler, policy.originals, may_list=True)
