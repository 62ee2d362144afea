"""`land --queue`: one pass over the approved pull requests that carry the label."""

from collections import Counter, deque

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.forges.forge import Forge
from git_lot.landing.forks import FORK_ADVICE, judge_fork
from git_lot.landing.offers import Options
from git_lot.landing.pull_merge import Merger
from git_lot.landing.pull_offers import Entry, Outcome, approval_of, entry_for, titled
from git_lot.landing.queue import Queue
from git_lot.landing.summary import rejection
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed, Landing
from git_lot.rules.markdown import code
from git_lot.rules.problems import Code, LotError, Problem, Verdict, verdict_of

_ATTEMPTS = 10  # to judge one pull request while the target keeps moving


class Pass:
    def __init__(
        self, engine: Engine, forge: Forge, target: Target, options: Options, result: Landed
    ) -> None:
        self._engine, self._repo, self._forge = engine, engine.repo, forge
        self._target, self._options, self._result = target, options, result
        self._merger = Merger(engine, forge, target, options.label, result.notes)
        self._attempts: Counter[int] = Counter()

    def run(self, tip: CommitId) -> None:
        label, branch, result = self._options.label, self._target.branch, self._result
        waiting = deque(pull.number for pull in self._forge.open_pulls(branch) if pull.label(label))
        if not waiting:
            result.notes.append(f"no open pull request for '{branch}' has the label '{label}'")
        result.base = tip
        while waiting:
            if not self._options.dry_run:
                tip = self._merger.fetch_tip()
            left = deque(self._judge(self._next_entries(waiting, tip), tip))
            # What was judged on top of a pull request that did not merge is judged again.
            while left and left[0].onto == self._repo.objects.tree_of(tip):
                if (reached := self._settle(left[0], tip)) is None:
                    break
                tip = reached
                left.popleft()
            waiting.extendleft(sorted((outcome.entry.pull.number for outcome in left), reverse=True))

    def _next_entries(self, waiting: deque[int], tip: CommitId) -> list[Entry]:
        """As many as there are jobs."""
        entries: list[Entry] = []
        while waiting and len(entries) < self._options.jobs:
            if entry := self._entry(waiting[0], tip):
                if not all(entry.can_go_with(other) for other in entries):
                    break
                entries.append(entry)
            waiting.popleft()
        return entries

    def _entry(self, number: int, tip: CommitId) -> Entry | None:
        pull = self._forge.pull(number)
        approvers, obstacle = approval_of(self._forge, pull, self._target.branch, self._options.label)
        if approvers:
            if entry := entry_for(self._engine, pull, approvers, self._target, tip, self._merger.styles):
                return entry
            obstacle = "its branch has just moved"
        self._result.notes.append(f"#{number} is passed over: {obstacle}")
        return None

    def _judge(self, entries: list[Entry], tip: CommitId) -> list[Outcome]:
        if not entries:
            return []
        if entries[0].pull.is_from_fork and entries[0].offers:
            return [judge_fork(self._engine, entries[0], self._target, tip, self._forge.token)]
        queue, seen = Queue(self._engine, self._target.name, tip, self._options), Landed()
        queue.judge({entry.source: entry.offers for entry in entries})
        queue.report(seen)
        self._result.notes += [note for note in seen.notes if note not in self._result.notes]
        # They are the target's own, and are said once.
        if not any(problem.code is Code.TARGET_RED for problem in self._result.problems):
            self._result.add(*(problem for problem in queue.problems if problem.commit is None))
            own = [gate for landing in seen.landings for gate in landing.gates]
            self._result.gates += [gate for gate in seen.gates if gate not in own]
        return self._outcomes(entries, queue)

    def _outcomes(self, entries: list[Entry], queue: Queue) -> list[Outcome]:
        """In the order of landing, in which a fix for a red target comes first. The failures come last."""
        objects, outcomes = self._repo.objects, []
        for entry in entries:
            oids = [offer.commit.oid for offer in entry.offers]
            landings = [queue.landings[oid] for oid in oids]
            ready = [
                item for item in queue.sealed if objects.commit(item.commit).trailers["Lot-Key"] in entry.keys
            ]
            onto = objects.commit(ready[0].commit).parent if ready else queue.tip
            problems = [problem for problem in queue.problems if problem.commit in oids]
            outcomes.append(Outcome(entry, objects.tree_of(onto), landings, ready, problems))
        passed = [outcome for outcome in outcomes if outcome.sealed]
        passed.sort(key=lambda outcome: queue.sealed.index(outcome.sealed[0]))
        return passed + [outcome for outcome in outcomes if not outcome.sealed]

    def _settle(self, outcome: Outcome, tip: CommitId) -> CommitId | None:
        """Merge or reject it. Gives the target's tip after that, or None if it has to be judged again."""
        pull, problems = outcome.entry.pull, outcome.problems
        landing = self._landing_of(outcome)
        self._result.landings.append(landing)
        if problems or landing.held:
            self._reject(outcome, problems)
        elif not outcome.sealed:
            landing.state, landing.commit = "already-landed", tip
        elif self._options.dry_run:
            landing.state, tip = "would-land", outcome.sealed[-1].commit
        elif isinstance(merged := self._merger.merge(outcome, tip), Problem):
            self._reject(outcome, [merged])
        elif merged:
            landing.state, landing.commit, landing.rebuilt = "landed", merged, merged != pull.head.sha
            self._result.commit, self._result.tree = merged, self._repo.objects.tree_of(merged)
            tip = merged
        else:
            self._attempts[pull.number] += 1
            if self._attempts[pull.number] == _ATTEMPTS:
                message = f"others landed first on '{self._target.name}' {_ATTEMPTS} times in a row"
                raise LotError.of(Code.RACE_LOST, message, "run the command again")
            self._result.landings.pop()
            return None
        if landing.state != "failed":
            landing.accepted = [revision for part in outcome.landings for revision in part.accepted]
        self._result.gates += landing.gates
        return tip

    def _landing_of(self, outcome: Outcome) -> Landing:
        pull, parts = outcome.entry.pull, outcome.landings
        landing = Landing(pull.head.sha, titled(pull, pull.title), "failed", pull_request=pull.number)
        landing.gates = [gate for part in parts for gate in part.gates]
        landing.flaky = [test for part in parts for test in part.flaky]
        landing.held = any(part.held for part in parts)
        landing.clashes_with = next((part.clashes_with for part in parts if part.clashes_with), None)
        return landing

    def _reject(self, outcome: Outcome, problems: list[Problem]) -> None:
        """Only a pull request that failed its gates loses the label, so that no later pass pays for them again."""
        pull, head = outcome.entry.pull, outcome.entry.pull.head.sha
        for problem in problems:
            # The queue's own hints are for landing a branch of one's own.
            hint = "its author has to put that right" if "git lot land" in problem.hint else problem.hint
            hint = hint.replace(outcome.entry.offers[0].commit.oid[:10], head[:10])
            self._result.add(
                replace(problem, commit=head, message=f"#{pull.number}: {problem.message}", hint=hint)
            )
        if self._options.dry_run or not problems:
            return
        now, verdict = self._forge.pull(pull.number), verdict_of(problems)
        if now.state != "open" or now.head.sha != head:
            return
        has_failed = (
            Verdict.FAIL in {problem.code.verdict for problem in problems} and verdict is not Verdict.ERROR
        )
        label = now.label(self._options.label) if has_failed else None
        self._forge.comment_once(pull, rejection(head, problems, self._advice(outcome, problems, has_failed)))
        if problems[0].code is not Code.PUSH_REJECTED:
            said = f"did not pass in the queue: {problems[0].code}"
            self._forge.set_status(head, "error" if verdict is Verdict.ERROR else "failure", said)
        if label:
            self._forge.remove_label(pull, label)

    def _advice(self, outcome: Outcome, problems: list[Problem], has_failed: bool) -> str:
        codes, advice = {problem.code for problem in problems}, []
        if Code.REVISION_UNACCEPTED in codes:
            advice.append(
                "An approval accepts only revisions that the summary in the description showed by then."
            )
        if outcome.entry.pull.is_from_fork and Code.PUSH_REJECTED not in codes:
            advice.append(FORK_ADVICE)
        if has_failed:
            merged = [f"#{item.pull_request}" for item in self._result.landings if item.state == "landed"]
            if merged:
                advice.append(f"It was judged together with what this pass merged: {', '.join(merged)}.")
            command = code(f"git lot verify --commit HEAD --to {self._target.branch}")
            advice.append(f"To see it on your branch: {command}.")
            advice.append(f"Add the label {code(self._options.label)} again when it is put right.")
        else:
            advice.append("It keeps its label, and the next pass tries again.")
        return " ".join(advice)
