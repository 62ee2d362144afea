"""`land --queue`: one pass over the approved pull requests that carry the label."""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target
from git_lot.landing.forges.client import ForgeError
from git_lot.landing.forges.forge import Forge, PullRequest
from git_lot.landing.merge_queue.admission import (
    NEXT,
    Admission,
    Held,
    IsNext,
    PassedOver,
    Waits,
    WaitsForParent,
)
from git_lot.landing.merge_queue.forks import judge_fork
from git_lot.landing.merge_queue.lock import remove_old_locks
from git_lot.landing.merge_queue.merging import Changed, MergedUnchecked, Merger, OutcomeUnknown
from git_lot.landing.merge_queue.notices import Notices, ShowFailure
from git_lot.landing.merge_queue.pulls import JudgedPull, QueuedPull
from git_lot.landing.merge_queue.stacks import landed_parent
from git_lot.landing.offers import Options
from git_lot.landing.queue import Queue
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
from git_lot.rules.problems import Code, LotError

_ATTEMPTS = 10  # to judge one pull request while the target keeps moving
_ENDING_THE_PASS = (Code.NO_TARGET, Code.STORAGE, Code.CLUSTER_FAILED)


class Pass:
    def __init__(
        self,
        engine: Engine,
        forge: Forge,
        target: Target,
        options: Options,
        result: Landed,
        show_failure: ShowFailure,
    ) -> None:
        self._engine, self._repo, self._forge = engine, engine.repo, forge
        self._target, self._options, self._result = target, options, result
        self._notices = Notices(forge, options, result, show_failure)
        self._admission = Admission(engine, forge, target, options.label)
        self._merger = Merger(engine, forge, target, self._admission, self._notices)
        self._attempts: Counter[int] = Counter()
        self._settled: set[int] = set()
        self._merged: list[PullRequest] = []
        self._has_stacks = False  # whether a merge may let another pull request into the queue
        self._next: int | None = None  # the pull request that all others wait for

    def run(self, tip: CommitId) -> None:
        self._result.base = self._tip = tip
        if not self._options.dry_run:
            remove_old_locks(self._repo, self._target, tip)
        try:
            while True:
                merged_before = len(self._merged)
                self._go_through(self._waiting())
                if self._next or not self._has_stacks or len(self._merged) == merged_before:
                    break
        finally:
            for number, reason in sorted(self._notices.passed_over.items()):
                self._notices.note(f"#{number} is passed over: {reason}")

    def _waiting(self) -> deque[int]:
        """Return the pull requests that can be judged, in order. Show on each labelled one what it waits for."""
        label, branch = self._options.label, self._target.branch
        pulls = self._admission.open_pulls = self._with_stacks_moved(self._forge.open_pulls())
        labelled = [pull for pull in pulls if pull.base.ref == branch and pull.label(label)]
        if not labelled and not self._settled:
            self._notices.note(f"no open pull request for '{branch}' has the label '{label}'")
        admitted = [self._admitted(pull) for pull in labelled if pull.number not in self._settled]
        ready = sorted(filter(None, admitted), key=lambda queued: not queued.status.text.startswith(NEXT))
        numbers = [*filter(None, [self._next]), *(queued.pull.number for queued in ready)]
        for queued in ready:
            before = numbers.index(queued.pull.number)
            self._notices.place(queued.pull, before + 1, numbers[before - 1] if before else None)
        return deque(queued.pull.number for queued in ready)

    def _with_stacks_moved(self, pulls: Sequence[PullRequest]) -> list[PullRequest]:
        """Return the pull requests, after moving to the target those whose parent has landed there."""
        branch, found = self._target.branch, []
        parents = {pull.head.ref: pull for pull in pulls if not pull.is_from_fork}
        landed: dict[str, int | None] = {branch: None}
        self._has_stacks = False
        for pull in pulls:
            base = pull.base.ref
            with self._guarding(pull):
                if base != branch and base in parents:
                    self._has_stacks = True
                    if pull.label(self._options.label) and not self._forge.rules(base).is_protected:
                        raise Waits(f"it targets the branch of #{parents[base].number}, which has not landed")
                elif base not in landed:
                    landed[base] = landed_parent(self._repo, self._forge, self._target, base, self._merged)
                if landed.get(base) and not self._options.dry_run:
                    self._forge.edit(pull, base=branch)
                    self._notices.note(
                        f"#{pull.number} now targets '{branch}', since #{landed[base]} has landed"
                    )
                    pull = self._forge.pull(pull.number)
            found.append(pull)
        return found

    def _go_through(self, waiting: deque[int]) -> None:
        while waiting and not self._next:
            if not self._options.dry_run:
                self._tip = self._merger.fetch_tip()
            left: deque[JudgedPull] = deque()
            pulls = self._take_next(waiting)
            with self._guarding(*(queued.pull for queued in pulls)):
                left.extend(self._judge(pulls, self._tip))
            # What was judged on top of a pull request that did not merge is judged again.
            while left and not self._next and left[0].onto == self._repo.objects.tree_of(self._tip):
                if not self._settle(left[0]):
                    break
                left.popleft()
            waiting.extendleft(sorted((judged.queued.pull.number for judged in left), reverse=True))
        for number in waiting:
            self._notices.passed_over[number] = f"#{self._next} is up to date, and goes first"

    def _take_next(self, waiting: deque[int]) -> list[QueuedPull]:
        """Take as many approved pull requests from the queue as can be judged at once."""
        pulls: list[QueuedPull] = []
        listed = {pull.number: pull for pull in self._admission.open_pulls}
        while waiting and len(pulls) < self._options.jobs:
            queued = None
            with self._guarding(listed[waiting[0]]):
                queued = self._admitted(self._forge.pull(waiting[0]))
            if queued:
                if not all(queued.can_go_with(other) for other in pulls):
                    break
                pulls.append(queued)
            waiting.popleft()
        return pulls

    def _admitted(self, pull: PullRequest) -> QueuedPull | None:
        self._notices.passed_over.pop(pull.number, None)
        with self._guarding(pull):
            return self._admission.admit(pull, self._tip)
        return None

    @contextmanager
    def _guarding(self, *pulls: PullRequest) -> Iterator[None]:
        """Tell these pull requests of whatever stops them, so that the pass can go on with the others."""
        try:
            yield
        except (PassedOver, LotError) as error:
            for pull in pulls:
                self._tell(pull, error)

    def _tell(self, pull: PullRequest, error: PassedOver | LotError) -> None:
        if isinstance(error, PassedOver):
            self._has_stacks |= isinstance(error, WaitsForParent)
            self._next = pull.number if isinstance(error, IsNext) else self._next
            self._notices.waits(pull, error)
        elif error.code in _ENDING_THE_PASS or (isinstance(error, ForgeError) and error.affects_all_requests):
            raise error
        else:
            self._settled.add(pull.number)
            self._notices.reject(pull, error.problems, (), self._tip)

    def _judge(self, pulls: list[QueuedPull], tip: CommitId) -> list[JudgedPull]:
        """Judge the pull requests. Return those that passed in the order of landing, and then the others."""
        if not pulls:
            return []
        if pulls[0].pull.is_from_fork and pulls[0].offers:
            return [judge_fork(self._engine, self._forge, pulls[0], self._target, tip)]
        for queued in pulls:
            made_up = {offer.commit.oid for offer in queued.offers} - queued.oids
            self._notices.real_ids |= dict.fromkeys(made_up, queued.pull.head.sha)
        queue, seen = Queue(self._engine, self._target.name, tip, self._options), Landed()
        queue.judge({queued.source: queued.offers for queued in pulls})
        queue.report(seen)
        self._notices.note(*seen.notes)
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
        real_ids = self._notices.real_ids
        for part in (queue.landings[oid] for oid in oids):
            landing.gates += part.gates
            landing.flaky += part.flaky
            accepted += part.accepted
            landing.held |= part.held
            if part.clashes_with and not landing.clashes_with:
                landing.clashes_with = real_ids.get(part.clashes_with, part.clashes_with)
        sealed = [item for item in queue.sealed if queue.passed[item.commit].commit.oid in oids]
        onto = objects.commit(sealed[0].commit).parent if sealed else queue.tip
        problems = [problem for problem in queue.problems if problem.commit in oids]
        return JudgedPull(queued, objects.tree_of(onto), landing, sealed, problems, accepted)

    def _settle(self, judged: JudgedPull) -> bool:
        """Merge or reject a pull request. Return False if it must be judged again."""
        landing, number = judged.landing, judged.queued.pull.number
        self._result.landings.append(landing)
        try:
            self._merge_or_reject(judged)
        except Changed:
            self._result.landings.pop()
            self._attempts[number] += 1
            self._notices.withdraw(judged.queued.pull)
            if self._attempts[number] < _ATTEMPTS:
                return False
            message = f"others landed first on '{self._target.name}' {_ATTEMPTS} times in a row"
            self._tell(judged.queued.pull, LotError.of(Code.RACE_LOST, message, "run the command again"))
        except PassedOver as reason:
            self._result.landings.pop()
            self._tell(judged.queued.pull, reason)
        except OutcomeUnknown:
            self._result.landings.pop()
            raise
        except MergedUnchecked:
            landing.state = "landed"
            raise
        except LotError as error:
            self._tell(judged.queued.pull, error)
        self._settled.add(number)
        if landing.state != "failed":
            landing.accepted = judged.accepted
        self._result.gates += landing.gates
        return True

    def _merge_or_reject(self, judged: JudgedPull) -> None:
        queued, landing = judged.queued, judged.landing
        if judged.problems:
            self._notices.reject(queued.pull, judged.problems, landing.gates, self._tip)
        elif landing.held:
            self._notices.waits(queued.pull, Held(f"'{self._target.branch}' itself does not pass"))
        elif not judged.sealed:
            holders = [offer.landed_as for offer in queued.change.landed if not queued.offers]
            landing.state, landing.commit = "already-landed", holders[-1] if holders else self._tip
            self._notices.landed_already(queued, landing.commit or self._tip)
        elif self._options.dry_run:
            landing.state, self._tip = "would-land", judged.sealed[-1].commit
        else:
            merged = self._merger.merge(judged, self._tip)
            landing.state, landing.commit = "landed", merged.oid
            landing.rebuilt = merged.oid != landing.source
            self._tip = self._result.commit = merged.oid
            self._result.tree = merged.tree
            self._merged.append(judged.queued.pull)
            self._notices.merged(judged.queued.pull)
            self._merger.add_receipt(judged, merged)
