"""Checks a monorepo's gates: each must see what its package uses, and each package must have one."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial

from msgspec.structs import replace

from git_lot import __version__
from git_lot.gates.inputs import sees
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.rules.contract import CONTRACT_PATH, Gate
from git_lot.rules.digests import digest
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, Problem
from git_lot.runners.detection.monorepos import Monorepo
from git_lot.runners.detection.package_uses import names_of, used_by
from git_lot.runners.manifests import join, upwards
from git_lot.runners.suite import Suite

_USES = Memo("packages used", list[str])


def with_used_packages(ledger: Ledger, monorepo: Monorepo, gates: Mapping[str, Gate]) -> dict[str, Gate]:
    """Return the gates, with all that each one's package uses, directly or not, added to its `inputs`."""
    tree, packages = monorepo.tree, (monorepo.root, *monorepo.members)
    owners = {name: package for package in packages for name in names_of(monorepo, package)}
    known = digest([__version__, owners, packages, tree.entry(join(monorepo.root, monorepo.kind.manifest))])

    @cache
    def uses(package: str) -> list[str]:
        subject = [known, monorepo.kind, package, tree.entry(package)]
        return ledger.recall_or_find(_USES, subject, partial(used_by, monorepo, package, owners))

    def widened(gate: Gate) -> Gate:
        needed = [gate.cwd]
        for package in needed:
            needed += [other for other in uses(package) if other not in needed]
        unseen = sorted(at for at in (*needed, *shared) if not sees(gate.inputs, join(at, "any")))
        return replace(gate, inputs=(*gate.inputs, *(f"{literal(at)}/**" for at in unseen)))

    shared = monorepo.folders_beside_members()
    return {name: widened(gate) if gate.cwd in packages else gate for name, gate in gates.items()}


def ungated_problems(
    monorepo: Monorepo, patterns: tuple[str, ...], gates: Sequence[tuple[Gate, Suite]], added: Sequence[str]
) -> Iterator[Problem]:
    """Yield a problem for each package that no gate tests, and for the first such test outside the packages."""
    if not any(gate.inputs and gate.cwd in monorepo.members for gate, _ in gates):
        return  # It is tested as a whole.
    kind = monorepo.kind
    tested = {
        gate.cwd for gate, suite in gates if gate.runner or set(suite.found_runners) & set(kind.runners)
    }
    for package in monorepo.members:
        is_missed = package not in tested and sees(patterns, join(package, kind.manifest))
        if is_missed and (suite := monorepo.suite_of(package)):
            yield _ungated(package, f'a gate with run = "{" ".join(suite.argv)}" and cwd = "{package}"')
    for path in added:
        around = upwards(posixpath.dirname(path))
        # A package of its own is not tested from the folders above it.
        is_tested = tested.intersection(around[:1] if path.endswith(kind.manifest) else around)
        if monorepo.is_stray_test(path) and not is_tested and sees(patterns, path):
            yield _ungated(path, "a gate that does")
            return


def _ungated(path: str, gate: str) -> Problem:
    hint = (
        f"in {CONTRACT_PATH}, add {gate}, or add '!{literal(path)}' to monorepo; "
        'then: git lot revise -m "<why>" .lot/'
    )
    return Problem(Code.NO_GATES, f"no gate runs the tests of '{path}'", hint, path=path)
