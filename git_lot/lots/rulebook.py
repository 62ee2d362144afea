"""All that a tree is judged by: its terms, the gates, and what each gate protects."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from git_lot.lots.session import Session
from git_lot.lots.terms import Terms
from git_lot.rules.contract import Gate
from git_lot.rules.contract_reading import normal_gate
from git_lot.rules.digests import digest
from git_lot.rules.judge import AcceptedLosses
from git_lot.rules.paths import ProtectedChange, ProtectedPaths, link_problems, linked_files, touches
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.revisions import Revision
from git_lot.rules.trees import EMPTY_TREE, LINK
from git_lot.runners.suite import Suite, detect_gates, runner_names, suite_for


class Standard(Struct, frozen=True):
    """Tests that must hold: those that ran on `baseline`, in the protected files of `originals`."""

    baseline: str
    originals: str
    revisions: tuple[Revision, ...]

    def allowance(self, gate: str) -> AcceptedLosses:
        lost = frozenset(test for revision in self.revisions for test in revision.lost.get(gate, ()))
        return AcceptedLosses(lost, sum(revision.fewer.get(gate, 0) for revision in self.revisions))


class Rulebook:
    def __init__(
        self,
        session: Session,
        terms: Terms,
        parent: str | None,
        pinned: tuple[str, list[Revision]] | None = None,
    ) -> None:
        """`parent` gives checkouts their history. `pinned` is a second standard, with the revisions made since."""
        self._session, self._objects = session, session.repo.objects
        self.terms, self.parent, self.tree = terms, parent, terms.tree
        self.originals = self._objects.edit(terms.base_tree, terms.revised)
        self.standards = [Standard(terms.base_tree, self.originals, terms.revisions)]
        if pinned:
            tree, later = pinned[0], tuple(item for item in pinned[1] if item in terms.revisions)
            revised = {item.path: item.new for revision in later for item in revision.paths}
            self.standards.append(Standard(tree, self._objects.edit(tree, revised), later))
        self.gates = self._gates()
        self.suites = {name: self._suite(gate) for name, gate in self.gates.items()}
        self.guards = {name: self._guard(suite) for name, suite in self.suites.items()}
        self._touches: dict[tuple[ProtectedPaths, str], list[ProtectedChange]] = {}
        originals = [standard.originals for standard in self.standards]
        self.binding = digest([terms.contract_digest, terms.plans, self.gates, originals, terms.revisions])

    def _gates(self) -> dict[str, Gate]:
        terms = self.terms
        if terms.has_contract:
            gates = dict(terms.contract.gates)
            for plan in terms.plans:
                for name, gate in terms.contract.lots[plan].gates.items():
                    gates[name if gates.get(name, gate) == gate else f"{plan}.{name}"] = gate
            return gates
        package = next((item.package for item in reversed(terms.revisions) if item.package), "")
        command = next((item.test_command for item in reversed(terms.revisions) if item.test_command), "")
        originals = self._objects.tree(self.originals)
        gates = {"test": chosen_gate(command, package)} if command else detect_gates(originals, package)
        # Choosing a package exempts no other from its own suite.
        outside = [change.path for change in terms.changes if not _lies_in(package, change.path)]
        for name, gate in detect_gates(originals).items() if gates and outside else ():
            if gate not in gates.values() and any(_lies_in(gate.cwd, path) for path in outside):
                gates[f"{name}.outside" if name in gates else name] = gate
        return gates

    def _suite(self, gate: Gate) -> Suite:
        suite = suite_for(gate, self._objects.tree(self.originals))
        is_first = self.terms.base_tree == EMPTY_TREE or not self._objects.tree(self.originals).entry(
            gate.cwd
        )
        # With nothing at the base to read it from, the work's own suite still has to report its tests.
        if is_first:
            return replace(suite_for(gate, self._objects.tree(self.tree)), protections=())
        return suite

    def _links(self, tree: str) -> list[str]:
        base = self.terms.base_tree
        known = self._session.ledger.memo(
            f"links {base}", list[str], lambda: self._objects.tree(base).with_mode(LINK)
        )
        changes = self._objects.diff(base, tree)
        added = {change.path for change in changes if change.new and change.new.mode == LINK}
        return sorted(set(known).difference(change.path for change in changes) | added)

    def _guard(self, suite: Suite) -> ProtectedPaths:
        guard = ProtectedPaths(suite.protections, self.terms.contract.tests)
        if not guard.patterns():
            return guard
        trees = [standard.originals for standard in self.standards]
        linked = [linked_files(guard, self._objects.tree(tree), self._links(tree)) for tree in trees]
        return replace(guard, linked=frozenset().union(*linked))

    def touches(self, gate: str, since: str) -> list[ProtectedChange]:
        """How the work differs from that tree in what the gate protects."""
        guard = self.guards[gate]
        if (guard, since) not in self._touches:
            trees = self._objects.tree(since), self._objects.tree(self.tree)
            self._touches[guard, since] = touches(guard, self._objects.diff(since, self.tree), *trees)
        return self._touches[guard, since]

    def all_touches(self, since: str) -> list[ProtectedChange]:
        return [touch for gate in self.gates for touch in self.touches(gate, since)]

    def tests_changed(self) -> list[str]:
        return sorted({touch.path for touch in self.all_touches(self.terms.base_tree) if touch.needs_replay})

    def is_contract_path(self, path: str) -> bool:
        return self.terms.contract.is_frozen(path) or any(guard.holds(path) for guard in self.guards.values())

    def refusals(self) -> Iterator[Problem]:
        """Those that need only the two trees."""
        if not self.gates:
            if self.terms.has_contract:
                message, hint = "the contract has no gate", 'add one, then: git lot revise -m "<why>" .lot/'
            else:
                message = "there is no contract, and no test suite was found at the base"
                hint = 'write a contract: git lot init --test-command "<command>"'
            yield Problem(Code.NO_GATES, message, hint)
        yield from self.terms.path_problems()
        for guard in set(self.guards.values()):
            if guard.patterns():
                yield from link_problems(guard, self._objects.tree(self.tree), self._links(self.tree))


def _lies_in(directory: str, path: str) -> bool:
    return not directory or path.startswith(f"{directory}/")


def chosen_gate(command: str, package: str) -> Gate:
    """The gate for a `--test-command`."""
    try:
        return normal_gate(Gate(command, cwd=package), runner_names())
    except ValueError as error:
        message = str(error).replace("'run'", "the test command")
        raise LotError.of(
            Code.CONTRACT_INVALID, message, 'give one command, such as --test-command "pytest -q"'
        ) from None
