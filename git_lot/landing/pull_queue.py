"""`land --queue`: one pass over the approved pull requests that carry the label."""

from collections import Counter, deque

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.forges.forge import Forge
from git_lot.landing.forks import FORK_ADVICE, judge_fork
from git_lot.landing.offers import Options
from git_lot.landing.pull_merge import Merger
from git_lot.landing.pull_offers import JudgedPull, QueuedPull, approval_of, fetch_pull
from git_lot.landing.queue import Queue
from git_lot.landing.summary import rejection
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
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
            left = deque(self._judge(self._take_next(waiting, tip), tip))
            # What was judged on top of a pull request that did not merge is judged again.
            while left and left[0].onto == self._repo.objects.tree_of(tip):
                if (reached := self._settle(left[0], tip)) is None:
                    break
                tip = reached
                left.popleft()
            waiting.extendleft(sorted((judged.queued.pull.number for judged in left), reverse=True))

    def _take_next(self, waiting: deque[int], tip: CommitId) -> list[QueuedPull]:
        """Take as many approved pull requests from the queue as can be judged at once."""
        pulls: list[QueuedPull] = []
        while waiting and len(pulls) < self._options.jobs:
            if queued := self._approved(waiting[0], tip):
                if not all(queued.can_go_with(other) for other in pulls):
                    break
                pulls.append(queued)
            waiting.popleft()
        return pulls

    def _approved(self, number: int, tip: CommitId) -> QueuedPull | None:
        """Fetch the pull request if it is still approved. Else note why it is passed over, and return None."""
        pull = self._forge.pull(number)
        approvers, obstacle = approval_of(self._forge, pull, self._target.branch, self._options.label)
        if approvers:
            if queued := fetch_pull(self._engine, pull, approvers, self._target, tip, self._merger.styles):
                return queued
            obstacle = "its branch has just moved"
        self._result.notes.append(f"#{number} is passed over: {obstacle}")
        return None

    def _judge(self, pulls: list[QueuedPull], tip: CommitId) -> list[JudgedPull]:
        """Judge the pull requests. Return those that passed in the order of landing, and then the others."""
        if not pulls:
            return []
        if pulls[0].pull.is_from_fork and pulls[0].offers:
            return [judge_fork(self._engine, pulls[0], self._target, tip, self._forge.token)]
        queue, seen = Queue(self._engine, self._target.name, tip, self._options), Landed()
        queue.judge({queued.source: queued.offers for queued in pulls})
        queue.report(seen)
        self._result.notes += [note for note in seen.notes if note not in self._result.notes]
        # Problems with no commit are the target's own, and are reported once.
        if not any(problem.code is Code.TARGET_RED for problem in self._result.problems):
            self._result.add(*(problem for problem in queue.problems if problem.commit is None))
            own = [gate for landing in seen.landings for gate in landing.gates]
            self._result.gates += [gate for gate in seen.gates if gate not in own]
        judged = [self._result_of(queued, queue) for queued in pulls]
        passed = sorted(
            (item for item in judged if item.sealed), key=lambda item: queue.sealed.index(item.sealed[0])
        )
        return passed + [item for item in judged if not item.sealed]

    def _result_of(self, queued: QueuedPull, queue: Queue) -> JudgedPull:
        """Return the pull request's share of what the queue has found."""
        objects, oids = self._repo.objects, [offer.commit.oid for offer in queued.offers]
        landing, accepted = queued.new_landing(), []
        for part in (queue.landings[oid] for oid in oids):
            landing.gates += part.gates
            landing.flaky += part.flaky
            accepted += part.accepted
            landing.held |= part.held
            landing.clashes_with = landing.clashes_with or part.clashes_with
        sealed = [item for item in queue.sealed if queue.passed[item.commit].commit.oid in oids]
        onto = objects.commit(sealed[0].commit).parent if sealed else queue.tip
        problems = [problem for problem in queue.problems if problem.commit in oids]
        return JudgedPull(queued, objects.tree_of(onto), landing, sealed, problems, accepted)

    def _settle(self, judged: JudgedPull, tip: CommitId) -> CommitId | None:
        """Merge or reject a pull request. Return the target's tip after that, or None if it must be judged again."""
        pull, landing, problems = judged.queued.pull, judged.landing, judged.problems
        self._result.landings.append(landing)
        if problems or landing.held:
            self._reject(judged, problems)
        elif not judged.sealed:
            landing.state, landing.commit = "already-landed", tip
        elif self._options.dry_run:
            landing.state, tip = "would-land", judged.sealed[-1].commit
        elif isinstance(merged := self._merger.merge(judged, tip), Problem):
            self._reject(judged, [merged])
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
            landing.accepted = judged.accepted
        self._result.gates += landing.gates
        return tip

    def _reject(self, judged: JudgedPull, problems: list[Problem]) -> None:
        """Report the problems, and tell the pull request. Only one that failed its gates loses the label."""
        pull, head = judged.queued.pull, judged.queued.pull.head.sha
        for problem in problems:
            # The queue's own hints are for landing a branch of one's own.
            hint = "its author has to put that right" if "git lot land" in problem.hint else problem.hint
            hint = hint.replace(judged.queued.offers[0].commit.oid[:10], head[:10])
            message = f"#{pull.number}: {problem.message}"
            self._result.add(replace(problem, commit=head, message=message, hint=hint))
        if self._options.dry_run or not problems:
            return
        now, verdict = self._forge.pull(pull.number), verdict_of(problems)
        if now.state != "open" or now.head.sha != head:
            return
        has_failed = verdict is not Verdict.ERROR and any(
            item.code.verdict is Verdict.FAIL for item in problems
        )
        label = now.label(self._options.label) if has_failed else None
        self._forge.comment_once(pull, rejection(head, problems, self._advice(judged, problems, has_failed)))
        if problems[0].code is not Code.PUSH_REJECTED:
            said = f"did not pass in the queue: {problems[0].code}"
            self._forge.set_status(head, "error" if verdict is Verdict.ERROR else "failure", said)
        if label:
            self._forge.remove_label(pull, label)

    def _advice(self, judged: JudgedPull, problems: list[Problem], has_failed: bool) -> str:
        codes, advice = {problem.code for problem in problems}, []
        if Code.REVISION_UNACCEPTED in codes:
            advice.append(
                "An approval accepts only revisions that the summary in the description showed by then."
            )
        if judged.queued.pull.is_from_fork and Code.PUSH_REJECTED not in codes:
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
