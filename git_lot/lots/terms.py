"""The contract that one change is held to, and its rules on paths: cheap enough for an audit."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from git_lot.lots.session import Session
from git_lot.repo.signing import is_signed_by
from git_lot.rules.contract import CONTRACT_PATH, Contract
from git_lot.rules.paths import frozen_problems, scope_problems
from git_lot.rules.problems import Problem
from git_lot.rules.revisions import (
    APPROVAL_NAMESPACE,
    REVISION_NAMESPACE,
    Approval,
    Revision,
    revisions_in_force,
    signed_content,
)
from git_lot.rules.trees import Change, Entry


class Terms(Struct, frozen=True):
    base_tree: str
    tree: str
    changes: list[Change]
    contract: Contract
    contract_digest: str
    has_contract: bool
    revisions: tuple[Revision, ...]
    revised: dict[str, Entry | None]
    plans: tuple[str, ...]  # the named lots that this change is

    def path_problems(self) -> Iterator[Problem]:
        unrevised = [
            path for path, _, new in self.changes if path not in self.revised or self.revised[path] != new
        ]
        yield from frozen_problems(self.contract, unrevised)
        if self.plans:
            accepted = {
                (i.path, i.new)
                for revision in self.revisions
                if revision.kind == "revise"
                for i in revision.paths
            }
            paths = [path for path, _, new in self.changes if (path, new) not in accepted]
            scopes = [self.contract.lots[name].scope for name in self.plans]
            yield from scope_problems(f"'{', '.join(self.plans)}'", scopes, paths)


def terms_for(
    session: Session, base_tree: str, tree: str, revisions: Iterable[Revision] = (), plans: Iterable[str] = ()
) -> Terms:
    objects = session.repo.objects
    base, candidate = objects.tree(base_tree), objects.tree(tree)
    in_force, revised = revisions_in_force(revisions, base, candidate)
    entry = revised[CONTRACT_PATH] if CONTRACT_PATH in revised else base.entry(CONTRACT_PATH)
    contract = session.contract(entry)
    known = tuple(name for name in dict.fromkeys(plans) if name in contract.lots)
    changes, digest = objects.diff(base_tree, tree), session.contract_digest(entry)
    return Terms(base_tree, tree, changes, contract, digest, entry is not None, in_force, revised, known)


def is_signed(statement: Revision | Approval, approvers: tuple[str, ...]) -> bool:
    namespace = REVISION_NAMESPACE if isinstance(statement, Revision) else APPROVAL_NAMESPACE
    return is_signed_by(approvers, signed_content(statement), statement.signature, namespace)
