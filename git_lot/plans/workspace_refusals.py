"""Refusals that concern the workspace itself, and not only its tree."""

import shlex
from collections.abc import Iterator

from git_lot.judging.workspace import Workspace
from git_lot.repo.attributes import Attributes, committed_conversions, conversions
from git_lot.repo.scratch import indexed_paths_like, snapshot_paths_like
from git_lot.repo.staged import index_git
from git_lot.rules.patterns import literal
from git_lot.rules.problems import Code, Problem
from git_lot.rules.protection import Role


def workspace_refusals(workspace: Workspace) -> Iterator[Problem]:
    yield from workspace.secret_problems
    for path, flag in workspace.snapshot.flagged.items():
        if workspace.policy.is_frozen_or_protected(path):
            hint = f"clear it: git update-index --no-{flag} -- {shlex.quote(path)}"
            message = f"'{path}' is marked {flag}, which hides its changes"
            yield Problem(Code.INDEX_FLAG, message, hint, path=path)
    if workspace.snapshot.converting:
        yield from _conversions(workspace)
        yield from _unfiltered_lfs(workspace)


def _attributes(workspace: Workspace, paths: list[str]) -> Attributes:
    if workspace.is_staged:
        return conversions(index_git(workspace.repo), paths, "--cached")
    return conversions(workspace.repo.git, paths)


def _converted_contract_paths(workspace: Workspace) -> Attributes:
    repo, policy = workspace.repo, workspace.policy
    patterns = list(policy.contract.frozen)
    for protected in policy.protected.values():
        patterns += [*protected.patterns(), *map(literal, protected.linked)]
    converting = workspace.snapshot.converting
    places = [at for at in converting if patterns or not at or policy.contract.is_frozen(at)]
    if not places:
        return {}
    patterns = list(dict.fromkeys(["/.lot/", "/.lfsconfig", *patterns]))
    if workspace.is_staged:
        paths = indexed_paths_like(index_git(repo), patterns, places)
    else:
        paths = snapshot_paths_like(repo, patterns, places)
    attributes = _attributes(workspace, paths)
    return {path: found for path, found in attributes.items() if policy.is_frozen_or_protected(path)}


def _conversions(workspace: Workspace) -> Iterator[Problem]:
    """Refuse protected files that git converts as it stores them, but for fixtures that the base converts alike."""
    policy, converted = workspace.policy, _converted_contract_paths(workspace)

    def is_only_a_fixture(path: str) -> bool:
        roles = {protected.role(path) for protected in policy.protected.values()}
        return roles - {None} == {Role.FIXTURE} and not policy.contract.is_frozen(path)

    fixtures = list(filter(is_only_a_fixture, converted))
    given = committed_conversions(workspace.repo, policy.originals, fixtures)
    for path, found in converted.items():
        if foreign := [name for name, value in found.items() if given.get(path, {}).get(name) != value]:
            message = f"'{path}' has the attribute '{foreign[0]}', so what is stored may not be what you see"
            hint = f"remove that from .gitattributes or .git/info/attributes (git check-attr -a {shlex.quote(path)})"
            if path in fixtures:
                hint += '; or to accept a tracked attribute: git lot revise -m "<why>" .gitattributes'
            yield Problem(Code.FILTER_ATTRIBUTE, message, hint, path=path)


def _unfiltered_lfs(workspace: Workspace) -> Iterator[Problem]:
    """Refuse LFS files where LFS is not set up: git would store their content, and not a pointer."""
    repo = workspace.repo
    if repo.config.get("filter.lfs.clean") or repo.config.get("filter.lfs.process"):
        return
    written = [change.path for change in workspace.policy.changes if change.new]
    for path, found in _attributes(workspace, written).items():
        if found.get("filter") == "lfs":
            message = f"'{path}' belongs in LFS, which is not set up here"
            yield Problem(Code.LFS_MISSING, message, "install git-lfs, then: git lfs install", path=path)
