"""Putting lots on a tip, one on another, each judged against its landing parent. No ref moves here."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.landing.acceptance import Acceptor
from git_lot.landing.applying import Applied, Applier
from git_lot.landing.clashes import ClashSearch, conflicting_commit, describe, target_moved_note
from git_lot.landing.evaluations import Evaluation, Evaluations
from git_lot.landing.lookahead import Lookahead, Step
from git_lot.landing.offers import Offer, Options, Stacks
from git_lot.landing.red_target import RedTarget, failed_gates
from git_lot.landing.sealing import Sealed
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed, Landing
from git_lot.rules.problems import Code, Problem
from git_lot.rules.results import Judgement

_CONFLICTS_TRACED = 5  # of one lot; no more are shown


class Queue:
    def __init__(self, engine: Engine, target: str, tip: CommitId | None, options: Options) -> None:
        self._repo, self._options, self._target = engine.repo, options, target
        self.start = self.tip = tip
        self.landings: dict[CommitId, Landing] = {}  # by source commit
        self.sealed: list[Sealed] = []
        self.problems: list[Problem] = []
        self._notes: list[str] = []
        self._acceptor = Acceptor(engine.repo, engine.ledger, options)
        self._applier = Applier(engine.repo, engine.ledger, options, self._acceptor)
        self._evaluations = Evaluations(engine, target, options.jobs)
        self._lookahead = Lookahead(self._evaluations, self._applier, options)
        self._red = RedTarget(self._evaluations, tip)
        self.passed: dict[CommitId, Offer] = {}  # by new commit
        # The lots that wait for a red target to be fixed, each with the judgement of what it breaks itself.
        self._held: list[tuple[Offer, Judgement]] = []
        self._searches: list[tuple[Offer, ClashSearch]] = []

    def report(self, result: Landed) -> None:
        """Write the outcome into the result, in place of an earlier attempt's."""
        result.landings, result.base = list(self.landings.values()), self.start
        # Lots of one batch share their runs.
        runs = {id(run): run for landing in result.landings for run in landing.gates}
        result.gates = [*(self._red.gates if self._held else ()), *runs.values()]
        result.notes += [note for note in self._notes if note not in result.notes]
        result.problems, result.commit, result.tree, result.lot = [], None, None, None
        result.add(*self.problems)
        arrived = [landing.commit for landing in result.landings if landing.commit]
        if last := self.tip if self.sealed else next(reversed(arrived), None):
            commit = self._repo.objects.commit(last)
            result.commit = self._known_tip() if self.sealed else last
            result.tree, result.lot = commit.tree, commit.trailers.get("Lot-Id")

    def mark_unsent(self, result: Landed) -> None:
        """Mark as failed the lots that were ready, and those whose change only they would have brought."""
        unsent = {None, *(sealed.commit for sealed in self.sealed)}
        for landing in self.landings.values():
            if landing.commit in unsent:
                landing.state, landing.commit = "failed", None
        result.commit = None

    def judge(self, stacks: Stacks) -> None:
        """Judge every offered commit, and seal those that pass. Call it once."""
        self._notes += self._acceptor.choose(stacks)
        for source, stack in stacks.items():
            if not stack:
                commit = source.commit
                self.landings[commit.oid] = Landing(commit.oid, commit.subject, "already-landed", commit.oid)
            for offer in stack:
                commit = offer.commit
                if commit.oid not in self.landings:
                    self.landings[commit.oid] = Landing(commit.oid, commit.subject, "failed")
                    self._lookahead.waiting.append(offer)
        with self._evaluations.pool:
            # On a red target nearly every run fails, and would have to be repeated alone.
            while step := self._lookahead.next_step(self.tip, one_by_one=self._is_red()):
                self._settle(step)
            self._name_clashes()
        self._report_held()
        for name in sorted(self._evaluations.disturbed):
            note = f"'{name}' failed beside other runs and passed alone; if it can't run twice at once, "
            self._notes.append(note + "give it 'exclusive = true' in the contract")

    def _is_red(self) -> bool:
        return bool(self._red.failures) and not self.sealed

    def _settle(self, step: Step) -> None:
        offer = step.offers[0]
        if step.evaluation and step.has_failed():
            self._settle_failure(step.offers, step.evaluation)
        elif step.evaluation:
            self._settle_pass(step.batch, step.evaluation.result())
        elif any(offer.commit.parent == held.commit.oid for held, _ in self._held):
            self._hold(offer, Judgement())
        elif step.problems:
            self._fail(offer, self._with_conflicting_lots(offer, step.problems))
        else:
            landing = self.landings[offer.commit.oid]
            landing.state, landing.commit = "already-landed", offer.landed_as or self._known_tip()

    def _settle_pass(self, batch: Sequence[Applied], judgement: Judgement) -> None:
        for applied in batch:
            self._seal(applied, judgement)
        self._lookahead.clear_suspects(len(batch))
        if self._held:
            self._notes.append(f"'{self._target}' was red, and passes with {describe(batch[-1].offer)}")
            offers, self._held = [offer for offer, _ in self._held], []
            self._lookahead.put_back(offers, suspects=0)

    def _settle_failure(self, offers: Sequence[Offer], evaluation: Evaluation) -> None:
        judgement, first, is_single = evaluation.result(), offers[0], len(offers) == 1
        own = judgement.problems
        if not self.sealed:  # Once a lot has passed, the tip is known to be green.
            own = self._red.own_problems(evaluation.policy, own)
        is_only_red = bool(judgement.problems) and not own and not evaluation.has_company
        if is_single and self._is_red():
            self._hold(first, replace(judgement, problems=own))
        elif is_single:
            self._blame(first, evaluation)
        elif is_only_red and not self._red.may_be_fixed_by(offers):
            for offer in offers:
                self._hold(offer, Judgement())
        else:
            self._lookahead.put_back(offers, suspects=len(offers))

    def _hold(self, offer: Offer, own: Judgement) -> None:
        """Keep a lot waiting until another fixes the red target. `own` has what the lot itself breaks."""
        self._held.append((offer, own))
        self._lookahead.failed.add(offer.commit.oid)
        self._lookahead.clear_suspects(1)

    def _report_held(self) -> None:
        if self._held:
            self.problems.append(self._red.problem())
        for offer, own in self._held:
            if own.problems:
                self.landings[offer.commit.oid].gates = own.gates
                self._fail(offer, own.problems)
            else:
                self.landings[offer.commit.oid].held = True

    def _blame(self, offer: Offer, evaluation: Evaluation) -> None:
        """Fail a lot for its own run, and start looking for a lot that it clashes with."""
        judgement, oid = evaluation.result(), offer.commit.oid
        self.landings[oid].gates, self.landings[oid].flaky = judgement.gates, judgement.flaky
        self._fail(offer, judgement.problems)
        self._lookahead.clear_suspects(self._lookahead.suspects)
        gates = failed_gates(judgement.problems)
        if gates and not self._options.review:
            search = ClashSearch(self._evaluations, evaluation.policy, gates, dict(self.passed))
            self._searches.append((offer, search))

    def _fail(self, offer: Offer, problems: Iterable[Problem]) -> None:
        oid = offer.commit.oid
        self._lookahead.failed.add(oid)
        self.problems += [
            replace(problem, commit=oid, hint=problem.hint.replace("<commit>", oid[:10]))
            for problem in dict.fromkeys(problems)
        ]

    def _with_conflicting_lots(self, offer: Offer, problems: Sequence[Problem]) -> list[Problem]:
        """Return the problems, with the other side of each conflict named."""
        found = list(problems)
        for index, problem in enumerate(problems[:_CONFLICTS_TRACED]):
            if problem.code is not Code.CONFLICT or not problem.path:
                continue
            if other := conflicting_commit(self._repo, offer.commit, problem.path, self.tip):
                lot = self.passed.get(other.oid)
                self.landings[offer.commit.oid].clashes_with = lot.commit.oid if lot else other.oid
                message = f"{describe(offer)} conflicts with {describe(lot or other)} in '{problem.path}'"
                found[index] = replace(problem, message=message)
        return found

    def _name_clashes(self) -> None:
        for offer, search in self._searches:
            oid = offer.commit.oid
            if other := search.other_lot():
                self.landings[oid].clashes_with = other.commit.oid
                index = next(n for n, item in enumerate(self.problems) if item.commit == oid and item.gate)
                problem = self.problems[index]
                message = f"{describe(offer)} passes without {describe(other)}, and with it {problem.message}"
                self.problems[index] = replace(problem, message=message)
            elif not self._options.pick and (note := target_moved_note(self._repo, offer.commit, self.start)):
                self._notes.append(note)

    def _known_tip(self) -> CommitId | None:
        """Return the tip, or None if it is a commit that only a dry run has made."""
        is_made_up = self._options.dry_run and self.sealed and self.tip not in self.landings
        return None if is_made_up else self.tip

    def _seal(self, applied: Applied, judgement: Judgement) -> None:
        offer, accepted = applied.offer, self._acceptor.accept(applied.offer, applied.policy, judgement)
        sealed = self._applier.seal(offer, applied.receipt(judgement, accepted), self.tip)
        self.sealed.append(sealed)
        self.tip, self.passed[sealed.commit] = sealed.commit, offer
        landing = self.landings[offer.commit.oid]
        landing.state = "would-push" if self._options.review else "would-land"
        landing.commit, landing.rebuilt = self._known_tip(), sealed.commit != offer.commit.oid
        landing.gates, landing.flaky = judgement.gates, judgement.flaky
        landing.accepted = list(accepted.values())
        recorded = offer.receipt.evidence.acceptances if offer.receipt else ()
        if not landing.rebuilt and not set(accepted) <= set(recorded):
            note = "keeps its verifier's signature, so its receipt does not say who accepted it"
            self._notes.append(f"{describe(offer)} {note}")
