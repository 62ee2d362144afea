"""All that a tree is judged by: the base's contract and tests, as far as no revision has replaced them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property, partial

from msgspec import Struct
from msgspec.structs import replace

from git_lot.gates.inputs import cut, sees
from git_lot.judging.contracts import contract_digest, contract_entry, read_contract, trust_in
from git_lot.judging.revisions import why_not_accepted
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.ledger.receipts import Receipts
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit, mentioned
from git_lot.rules.comparison import AcceptedLosses
from git_lot.rules.contract import CONTRACT_PATH, Gate
from git_lot.rules.contract_reading import normal_gate
from git_lot.rules.digests import digest
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.links import link_problems, linked_files
from git_lot.rules.paths import ProtectedChange, frozen_problems, protected_changes
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.protection import ProtectedPaths
from git_lot.rules.receipts import Receipt
from git_lot.rules.reports import Footprint, Results, StartedRunner
from git_lot.rules.results import Judgement, Suppression
from git_lot.rules.revisions import Revision, revisions_in_force
from git_lot.rules.trees import EMPTY_TREE, LINK, Entry
from git_lot.runners.detection.monorepos import monorepos_around
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.ecosystems import runner_names, runners_with
from git_lot.runners.environments.installed_commands import as_installed
from git_lot.runners.runner import HasTestsInCode
from git_lot.runners.suite import Suite, suite_for
from git_lot.runners.suppressions import new_suppressions

_DETECTED_GATES = Memo("detected gates", dict[str, Gate])
_LINKS = Memo("links of a tree", list[str])
_SUPPRESSIONS = Memo("new suppressions", list[Suppression])
_DELIBERATE = ("revise", "waive")


class Baseline(Struct, frozen=True):
    """Tests that must hold: those that ran on `tree`, in the protected files of `originals`."""

    tree: TreeId
    originals: TreeId  # `tree` with the revised files
    revisions: tuple[Revision, ...]

    def accepted_losses(self, gate: str) -> AcceptedLosses:
        lost = frozenset(test for revision in self.revisions for test in revision.lost.get(gate, ()))
        return AcceptedLosses(lost, sum(revision.fewer.get(gate, 0) for revision in self.revisions))


class Candidate(Struct, frozen=True, kw_only=True):
    """A tree to be judged, and what it says about itself."""

    tree: TreeId
    base: CommitId | None
    base_tree: TreeId  # the base's own, except inside a batch
    commits: Sequence[Commit] = ()  # those that its change was taken from
    plans: Sequence[str] = ()  # the named lots that it is
    revisions: Sequence[Revision] = ()
    # A started lot's further protected files, with the revisions that were made after they were pinned.
    pinned: tuple[TreeId, Sequence[Revision]] | None = None
    problems_if_failing: Sequence[Problem] = ()  # what may explain a failure, and is no fault by itself


def committed_candidate(
    base: CommitId | None,
    base_tree: TreeId,
    tree: TreeId,
    commits: Sequence[Commit],
    receipts: Sequence[Receipt],
) -> Candidate:
    """Return several commits as one change. A `Lot-Plan` counts as landed whoever typed it, so it binds too."""
    plans = [name for commit in commits for name in mentioned(commit.message, "Lot-Plan")]
    revisions = [revision for receipt in receipts for revision in receipt.evidence.revisions]
    return Candidate(
        tree=tree, base=base, base_tree=base_tree, commits=commits, plans=plans, revisions=revisions
    )


class Policy:
    """The rules for one tree. It is a value: no method changes what another answers.

    The contract is read at once. Gates and protected files are worked out when they are asked for.
    """

    def __init__(
        self,
        repo: Repository,
        ledger: Ledger,
        candidate: Candidate,
        is_confirmed: Callable[[Revision], object] | None = None,
        contract_tree: TreeId | None = None,
        receipts: Receipts | None = None,
        gates: dict[str, Gate] | None = None,
    ) -> None:
        """Read the contract of `contract_tree`, by default the base, as far as no revision replaces it.

        With `is_confirmed`, the revisions came with a commit, and count only if they are accepted. `receipts` are
        those of earlier lots, where the notes lack some. `gates` take the place of the contract's.
        """
        self.repo, self.ledger, self._objects = repo, ledger, repo.objects
        if receipts:
            self.receipts = receipts
        if gates:
            self.gates = gates
        self.candidate, self.contract_tree = candidate, contract_tree or candidate.base_tree
        self.tree, self.base, self.base_tree = candidate.tree, candidate.base, candidate.base_tree
        self._is_confirmed, revisions = is_confirmed or (lambda _: True), candidate.revisions
        trees = self._objects.tree(self.base_tree), self._objects.tree(self.tree)
        self._refused: list[tuple[Revision, Problem]] = []
        if is_confirmed:
            answers = [(item, self.refusal_of(item)) for item in revisions_in_force(revisions, *trees)[0]]
            revisions = [item for item, problem in answers if problem is None]
            self._refused = [(item, problem) for item, problem in answers if problem]
        self.waivers = tuple(revision for revision in revisions if revision.kind == "waive")
        others = (revision for revision in revisions if revision.kind != "waive")
        self.revisions, self.revised = revisions_in_force(others, *trees)
        entry = self.revised.get(CONTRACT_PATH, contract_entry(repo, self.contract_tree))
        self.contract, self.contract_digest = read_contract(repo, entry), contract_digest(repo, entry)
        self.has_contract = entry is not None
        self.plans = tuple(name for name in dict.fromkeys(candidate.plans) if name in self.contract.lots)
        self.changes = self._objects.diff(self.base_tree, self.tree)
        # What `start` recorded is often not needed, so its refusal is shown only if the work fails without it.
        unneeded = (problem for item, problem in self._refused if item.kind not in _DELIBERATE)
        self.problems_if_failing = (*unneeded, *candidate.problems_if_failing)
        self._protected_changes: dict[tuple[ProtectedPaths, TreeId], list[ProtectedChange]] = {}

    def refusal_of(self, revision: Revision) -> Problem | None:
        """Return why this clone does not accept the revision, or None if it does."""
        return why_not_accepted(revision, trust_in(self.repo, self.base_tree).approvers, self._is_confirmed)

    @cached_property
    def receipts(self) -> Receipts:
        return Receipts(self.repo)

    @cached_property
    def originals(self) -> TreeId:
        """The base's tree with the revised files."""
        return self._objects.edit(self.base_tree, self.revised)

    @cached_property
    def baselines(self) -> list[Baseline]:
        """The base's tests, and for a started lot also those that were pinned for it."""
        baselines = [Baseline(self.base_tree, self.originals, self.revisions)]
        if self.candidate.pinned:
            tree, revisions = self.candidate.pinned
            later = tuple(revision for revision in revisions if revision in self.revisions)
            revised = {item.path: item.new for revision in later for item in revision.paths}
            baselines.append(Baseline(tree, self._objects.edit(tree, revised), later))
        return baselines

    @cached_property
    def binding(self) -> str:
        """A digest of all the rules. A stored verdict counts only while it stays the same."""
        originals = [baseline.originals for baseline in self.baselines]
        return digest([self.contract_digest, self.plans, self.gates, originals, self.revisions])

    @cached_property
    def gates(self) -> dict[str, Gate]:
        if not self.has_contract:
            return self._gates_without_contract()
        gates = dict(self.contract.gates)
        for plan in self.plans:
            for name, gate in self.contract.lots[plan].gates.items():
                gates[name if gates.get(name, gate) == gate else f"{plan}.{name}"] = gate
        if self.contract.monorepo:
            from git_lot.judging.package_gates import with_used_packages

            # The base's tests need what its packages used, even if the work's no longer do.
            for tree in dict.fromkeys((self.base_tree, self.tree)):
                for monorepo in monorepos_around(self._objects.tree(tree), gates.values()):
                    gates = with_used_packages(self.ledger, monorepo, gates)
        return gates

    def _gates_without_contract(self) -> dict[str, Gate]:
        package = command = ""
        for revision in self.revisions:
            package, command = revision.package or package, revision.test_command or command
        gates = {"test": chosen_gate(command, package)} if command else self._detected(package)
        # Choosing a package exempts no other from its own suite.
        outside = [change.path for change in self.changes if not _lies_in(package, change.path)]
        if gates and outside:
            for name, gate in self._detected("").items():
                if gate not in gates.values() and any(_lies_in(gate.cwd, path) for path in outside):
                    gates[f"{name}.outside" if name in gates else name] = gate
        return gates

    def _detected(self, package: str) -> dict[str, Gate]:
        originals = self._objects.tree(self.originals)
        gates = self.ledger.recall_or_find(
            _DETECTED_GATES, [self.originals, package], lambda: detect_gates(originals, package)
        )
        return as_installed(self.repo.roots, originals, gates)

    @cached_property
    def suites(self) -> dict[str, Suite]:
        return {name: self._suite(gate) for name, gate in self.gates.items()}

    def _suite(self, gate: Gate, started: Sequence[StartedRunner] = ()) -> Suite:
        """Return the gate's suite as read from the originals, so that the work can't choose what is protected."""
        originals = self._objects.tree(self.originals)
        if self.base_tree != EMPTY_TREE and originals.entry(gate.cwd):
            return suite_for(gate, originals, started, [change.path for change in self.changes])
        # With nothing at the base to read it from, the work's own suite still has to report its tests.
        return replace(suite_for(gate, self._objects.tree(self.tree), started), protections=())

    @cached_property
    def protected(self) -> Mapping[str, ProtectedPaths]:
        return {name: self._protected_by(suite) for name, suite in self.suites.items()}

    def _protected_by(self, suite: Suite) -> ProtectedPaths:
        in_code = tuple(runner.tests_in_code() for runner in runners_with(HasTestsInCode, suite.runners))
        protected = ProtectedPaths(suite.protections, self.contract.tests, tests_in_code=in_code)
        if not protected.patterns():
            return protected
        trees = [baseline.originals for baseline in self.baselines]
        linked = [linked_files(protected, self._objects.tree(tree), self._links(tree)) for tree in trees]
        return replace(protected, linked=frozenset().union(*linked))

    def with_protected(self, gate: str, protected: ProtectedPaths) -> "Policy":
        """Return a policy whose gate protects these paths."""
        other = copy(self)
        other.protected = {**self.protected, gate: protected}
        return other

    def with_runners(self, gate: str, started: Sequence[StartedRunner]) -> "Policy":
        """Return a policy whose gate has these runners too."""
        if not started:
            return self
        suite = self._suite(self.gates[gate], started)
        wider = self.with_protected(gate, self._protected_by(suite))
        wider.suites = {**self.suites, gate: suite}
        return wider

    def with_loaded(self, gate: str, footprint: Footprint, *, new_since: TreeId | None = None) -> "Policy":
        """Return a policy that also protects what a run loaded; with `new_since`, only the files that tree lacks.

        The work's own run can't be believed about older files: it could name its broken code as harness, and
        have the replay put the old code back.
        """
        protected = self.protected[gate]
        if not protected.protections:  # The base has nothing of this suite.
            return self
        old = self._objects.tree(new_since or EMPTY_TREE)
        loaded = protected.loaded.with_files_of(footprint, lambda path: old.entry(path) is None)
        return self.with_protected(gate, replace(protected, loaded=loaded))

    def as_seen_by(self, gate: str, tree: TreeId) -> TreeId:
        """Return the tree, cut down to the gate's `inputs`."""
        return cut(self.repo, self.ledger, self.gates[gate].inputs, tree, self.base_tree)

    def _links(self, tree: TreeId) -> list[str]:
        """Return the paths of the tree's symbolic links."""
        base = self._objects.tree(self.base_tree)
        known = self.ledger.recall_or_find(_LINKS, self.base_tree, lambda: base.with_mode(LINK))
        changes = self._objects.diff(self.base_tree, tree)
        added = {change.path for change in changes if change.new and change.new.mode == LINK}
        links = sorted(set(known).difference(change.path for change in changes) | added)
        if tree == self.tree and self.candidate.commits:  # It may be the next lot's base.
            self.ledger.remember(_LINKS, tree, links)
        return links

    def protected_changes(self, since: TreeId, gates: Iterable[str] | None = None) -> list[ProtectedChange]:
        """Return how the work differs from that tree in what these gates protect; by default, all gates."""
        names = self.gates if gates is None else gates
        return [change for name in names for change in self._changes_in(self.protected[name], since)]

    def _changes_in(self, protected: ProtectedPaths, since: TreeId) -> list[ProtectedChange]:
        if (protected, since) not in self._protected_changes:
            trees = self._objects.tree(since), self._objects.tree(self.tree)
            changes = protected_changes(protected, self._objects.diff(since, self.tree), *trees)
            self._protected_changes[protected, since] = changes
        return self._protected_changes[protected, since]

    def suspected_changes(
        self, gate: str, since: TreeId, base: Results | None, work: Results
    ) -> list[ProtectedChange]:
        """Return the protected changes, were the work's own run believed about its harness. Empty if no more.

        Where the base could not say what it loads, the work's word counts for its tests as well.
        """
        protected, footprint = self.protected[gate], work.footprint
        if base and base.footprint.is_complete:
            footprint = Footprint(harness=footprint.harness, tool_config=footprint.tool_config)
        wider = replace(protected, loaded=protected.loaded.with_files_of(footprint, lambda _: True))
        changes = self._changes_in(wider, since) if protected.protections else []
        return [] if changes == self._changes_in(protected, since) else changes

    def paths_to_revise(self, since: TreeId, gates: Iterable[str] | None = None, *, new: bool) -> set[str]:
        """Return the changed protected files. New tests alone need no revision, unless `new` ones are asked for."""
        changes = self.protected_changes(since, gates)
        is_needed = new or any(change.is_edit for change in changes)
        return {change.path for change in changes} if is_needed else set()

    def with_originals(self, changes: Iterable[ProtectedChange], tree: TreeId | None = None) -> TreeId:
        """Return the work's tree, or that one, with these protected files put back."""
        entries = {}
        for change in changes:
            original = change.original
            if isinstance(original, bytes):
                original = Entry(change.mode, self._objects.write_blob(original))
            entries[change.path] = original
        return self._objects.edit(tree or self.tree, entries)

    def tests_changed(self) -> list[str]:
        return sorted({change.path for change in self.protected_changes(self.base_tree) if change.is_edit})

    def suppressions(self, since: TreeId) -> list[Suppression]:
        """Return the suppressions that the work has gained since that tree."""
        changes = self._objects.diff(since, self.tree)
        find = partial(new_suppressions, self._objects, changes, self.is_frozen_or_protected)
        return self.ledger.recall_or_find(_SUPPRESSIONS, [since, self.tree], find) if changes else []

    def is_frozen_or_protected(self, path: str) -> bool:
        return self.contract.is_frozen(path) or any(paths.holds(path) for paths in self.protected.values())

    def revision_problems(self) -> list[Problem]:
        return [problem for revision, problem in self._refused if revision.kind in _DELIBERATE]

    def frozen_problems(self) -> Iterator[Problem]:
        unrevised = (path for path, _, new in self.changes if (path, new) not in self.revised.items())
        return frozen_problems(self.contract, unrevised)

    def refusals(self) -> Iterator[Problem]:
        """Yield the problems that the two trees show with no run."""
        if not self.gates and self.has_contract:
            hint = 'add one, then: git lot revise -m "<why>" .lot/'
            yield Problem(Code.NO_GATES, "the contract has no gate", hint)
        elif not self.gates:
            message = "there is no contract, and no test suite was found at the base"
            hint = 'write a contract: git lot init --test-command "<command>"'
            yield Problem(Code.NO_GATES, message, hint)
        yield from self.frozen_problems()
        if self.contract.monorepo:
            from git_lot.judging.package_gates import ungated_problems

            gates = [(gate, self.suites[name]) for name, gate in self.gates.items()]
            added = [change.path for change in self.changes if not change.old]
            for monorepo in monorepos_around(self._objects.tree(self.tree), self.gates.values()):
                yield from ungated_problems(monorepo, self.contract.monorepo, gates, added)
        for protected in set(self.protected.values()):
            if protected.patterns():
                yield from link_problems(protected, self._objects.tree(self.tree), self._links(self.tree))

    def describe(self, into: Judgement) -> None:
        into.tree, into.binding, into.changed = self.tree, self.binding, len(self.changes)
        into.tests_changed, into.suppressions = self.tests_changed(), self.suppressions(self.base_tree)
        into.revised = [revision.reason for revision in self.revisions]
        if not self.has_contract:
            into.detected = {name: gate.as_typed for name, gate in self.gates.items()}
        inputs = {gate.inputs for gate in self.gates.values()}
        if inputs and all(inputs):
            paths = [change.path for change in self.changes]
            into.unseen = [path for path in paths if not any(sees(item, path) for item in inputs)]


def _lies_in(directory: str, path: str) -> bool:
    return not directory or path.startswith(f"{directory}/")


def chosen_gate(command: str, package: str) -> Gate:
    """Return the gate for a `--test-command`."""
    try:
        return normal_gate(Gate(command, cwd=package), runner_names())
    except ValueError as error:
        message = str(error).replace("'run'", "the test command")
        hint = 'give one command, such as --test-command "pytest -q"'
        raise LotError.of(Code.CONTRACT_INVALID, message, hint) from None
