"""Chooses the branch that the work is for, and the commit that it is judged against."""

from msgspec import Struct

from git_lot.judging.contracts import trust_in
from git_lot.repo import history
from git_lot.repo import remote as remotes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.problems import Code, LotError


class Target(Struct, frozen=True):
    remote: str | None
    branch: str

    @property
    def ref(self) -> str:
        """The ref under which this clone has the branch."""
        return remotes.tracking_ref(self.remote, self.branch) if self.remote else f"refs/heads/{self.branch}"

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.branch}" if self.remote else self.branch


class Base(Struct, frozen=True):
    commit: CommitId | None  # None on an unborn branch
    reason: str
    sealed: tuple[Commit, ...] = ()  # from the merge base up to `commit`


def short_name(ref: str | None) -> str:
    return ref.removeprefix("refs/heads/") if ref else "HEAD"


def no_target(message: str, hint: str = "name the target: --to BRANCH") -> LotError:
    return LotError.of(Code.NO_TARGET, message, hint)


def choose_remote(repo: Repository, asked: str | None = None) -> str | None:
    names = repo.remotes
    if chosen := asked or repo.config.get("lot.remote"):
        if chosen not in names:
            hint = f"name one of: {', '.join(names)}" if names else "add it: git remote add <name> <url>"
            raise no_target(f"there is no remote '{chosen}'", hint)
        return chosen
    if usual := [name for name in ("upstream", "origin") if name in names]:
        return usual[0]
    if len(names) > 1:
        message = "there are several remotes, and none is 'upstream' or 'origin'"
        raise no_target(message, "choose one: git config lot.remote <name>")
    return names[0] if names else None


def choose_target(
    repo: Repository, to: str | None = None, remote: str | None = None, *, ask: bool = False
) -> Target:
    """Return the branch that is asked for, or the contract's, or the default one.

    With `ask`, a remote that was never fetched is asked for its HEAD.
    """
    remote = choose_remote(repo, remote)
    if to:
        return _valid(repo, Target(remote, to.removeprefix("refs/heads/")))

    def named_by(commit: CommitId | None) -> Target | None:
        branch = trust_in(repo, repo.objects.tree_of(commit)).target
        return _valid(repo, Target(remote, branch)) if branch else None

    default, own = _default_target(repo, remote, ask), named_by(repo.head())
    if default is None:
        return own or _only_branch(repo, remote)
    # A maintenance branch names itself; that counts only once the remote's own copy says so.
    if own and remote and named_by(repo.ref(own.ref)) == own:
        return own
    return named_by(repo.ref(default.ref)) or default


def _valid(repo: Repository, target: Target) -> Target:
    if not history.is_valid_ref_name(repo, target.ref):
        raise no_target(f"'{target.branch}' can't be the name of a branch", "name the target branch")
    return target


def _was_fetched(repo: Repository, remote: str | None) -> bool:
    return bool(remote and history.first_refs(repo, remotes.tracking_ref(remote, ""), 1))


def _default_target(repo: Repository, remote: str | None, ask: bool) -> Target | None:
    usual = [Target(remote, name) for name in ("main", "master")]
    if remote:
        prefix = remotes.tracking_ref(remote, "")
        if head := history.symbolic_target(repo, f"{prefix}HEAD"):
            return Target(remote, head.removeprefix(prefix))
    elif not repo.worktree and repo.branch():
        usual.insert(0, Target(None, short_name(repo.branch())))
    for target in usual:
        if repo.ref(target.ref):
            return target
    if remote and ask and (branch := remotes.default_branch(repo, remote)):
        remotes.fetch_target(repo, remote, branch)
        return Target(remote, branch)
    return next((target for target in usual if repo.ref(f"refs/heads/{target.branch}")), None)


def _only_branch(repo: Repository, remote: str | None) -> Target:
    """Return the current branch as the target, if the repository has no other."""
    branch = repo.branch()
    is_alone = branch and set(history.first_refs(repo, "refs/heads/", 2)) <= {branch}
    if is_alone and not _was_fetched(repo, remote):
        return Target(remote, short_name(branch))
    hint = f"git fetch {remote} && git remote set-head {remote} --auto" if remote else "give --to BRANCH"
    message = "there is no 'main' or 'master' to take as the target"
    raise no_target(message, f"{hint}, or set 'target' in the contract")


def choose_base(repo: Repository, target: Target, head: CommitId | None) -> Base:
    """Return the merge base with the target, or the last of the sealed commits that follow it."""
    if head is None:
        return Base(None, "the branch has no commit yet")
    tip, name = repo.ref(target.ref), target.name
    if tip is None:
        if _was_fetched(repo, target.remote):
            hint = f"fetch it: git fetch {target.remote} {target.branch}:{target.ref}"
            raise no_target(f"this clone does not have the target '{name}'", hint)
        tip, name = repo.ref(f"refs/heads/{target.branch}"), target.branch
    if tip is None:
        raise no_target(f"there is no branch '{name}'")
    base = merge_base_with(repo, name, tip, head)
    line = history.commits_in(repo, [head, f"^{base}"], "--first-parent") if head != base else []
    children: dict[CommitId | None, Commit] = {commit.parent: commit for commit in line}
    sealed = []
    while (child := children.get(base)) and repo.is_sealed(child):
        sealed.append(child)
        base = child.oid
    if sealed:
        return Base(base, f"the last sealed commit beyond {name}", tuple(sealed))
    return Base(base, name if base == tip else f"the merge base with {name}")


def merge_base_with(repo: Repository, name: str, tip: CommitId, commit: CommitId) -> CommitId:
    base = repo.merge_base(tip, commit)
    if base is None:
        hint = "name the right target: --to BRANCH"
        if repo.is_shallow:
            hint = "get the history: git fetch --unshallow"
        raise no_target(f"{commit[:10]} has no history in common with '{name}'", hint)
    return base


def newest_base(repo: Repository, target: Target) -> CommitId | None:
    """Return where a new worktree begins: the target's tip, or the sealed commits here that build on it."""
    base, tip = choose_base(repo, target, repo.head()).commit, repo.ref(target.ref)
    return base if not tip or (base and repo.is_ancestor(tip, base)) else tip
