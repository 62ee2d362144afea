"""`run`: a gate's command, or a shell, in the gate's own world and on the user's terminal."""

import os
import posixpath
import shlex
import shutil
from contextlib import closing
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from git_lot.gates.attached import AttachedExecution
from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.judging.runs import GateRuns
from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.verdicts import open_workspace
from git_lot.repo.repository import Repository
from git_lot.rules.problems import Code, LotError, Problem
from git_lot.rules.progress import Progress
from git_lot.rules.reports import Run
from git_lot.rules.results import collecting
from git_lot.rules.trees import Tree
from git_lot.rules.troubleshooting import Ran
from git_lot.runners.call_graph import CallGraph
from git_lot.runners.manifests import join
from git_lot.runners.runner import Call
from git_lot.runners.suite import Suite

# These take all options for their own, and hand on what follows `--`.
_NEED_SEPARATOR = {"npm", "tox", "nox"}
_HAND_ON_NOTHING = {"make", "gmake"}
# Start-up files would put other programs first on the gate's PATH.
_WITHOUT_STARTUP_FILES = {"bash": ("--norc",), "zsh": ("--no-rcs",), "fish": ("--no-config",)}
_THROUGH_TOX = ";".join(
    f"{section}.pass_env+=PYTEST_ADDOPTS" for section in ("testenv", "env_run_base", "tool.tox.env_run_base")
)
# Gates share a checkout only if they keep the same paths. So no verdict rests on what was built by hand.
_SHELLS_OWN_CHECKOUT = ".git-lot-shell"
_MARKER = "git-lot-argument"
_ALL_ARGUMENTS = {_MARKER, "$@", "${@}", "$*", "${*}"}


class Options(Struct, frozen=True, kw_only=True):
    gate: str | None = None
    args: tuple[str, ...] = ()
    shell: bool = False
    to: str | None = None
    stdout: int = 1


def run_gate(repo: Repository, ledger: Ledger, progress: Progress, options: Options) -> Ran:
    result = Ran()
    with collecting(result), closing(Engine(repo, ledger, progress)) as engine:
        workspace = open_workspace(repo, ledger, progress, options.to)
        workspace.describe(result)
        job, *others = workspace_jobs(engine, workspace, options.gate)
        if others:
            hint = f"name one of them: {', '.join(workspace.policy.gates)}"
            raise LotError.of(Code.USAGE, "there are several gates", hint)
        result.gate = job.name
        run = _run_attached(engine, job, options)
        result.exit_code = run.exit_code
        if run.altered:
            more = f" and {len(run.altered) - 1} more" if run.altered[1:] else ""
            result.notes.append(f"thrown away: the changes to '{run.altered[0]}'{more}")
    return result


def _run_attached(engine: Engine, job: Job, options: Options) -> Run:
    caches = job.suite.caches
    if options.shell:
        # The gate's own first word still decides what is borrowed.
        plain = _WITHOUT_STARTUP_FILES.get(os.path.basename(_shell()), ())
        words, variables = (job.gate.argv[0], *plain, *options.args), {"PS1": "(lot) $ "}
        caches += (_SHELLS_OWN_CHECKOUT,)
    else:
        words, variables = with_arguments(job, engine.repo.objects.tree(job.tree), options.args)
    # With no runner to report to us, the output is the one that people know.
    attached = replace(job, gate=replace(job.gate, run=words), suite=Suite(caches=caches))
    with engine.execution(attached, AttachedExecution) as (execution, program, env):
        assert isinstance(execution, AttachedExecution)
        execution.stdout, execution.may_run_staged = options.stdout, not options.shell
        engine.progress.note("this is a checkout of your workspace; edits made in it are thrown away")
        env = _extended(env, variables) | _cargo_directories(job.suite, execution.root)
        return execution.run(_shell() if options.shell else program, env)


def _cargo_directories(suite: Suite, root: Path) -> dict[str, str]:
    """One that the user's config shares among checkouts would mix this one's binaries with the workspace's."""
    targets = [path for path in suite.caches if posixpath.basename(path) == "target"]
    if not targets or {"cargo", "nextest"}.isdisjoint(suite.runners):
        return {}
    return dict.fromkeys(("CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"), str(root / targets[0]))


def workspace_jobs(engine: Engine, workspace: Workspace, name: str | None) -> list[Job]:
    """For that gate or else for each, on the workspace's snapshot. Raises unless all of them may run."""
    policy = workspace.policy
    if not policy.gates:
        raise LotError(*policy.refusals())
    if name is not None and name not in policy.gates:
        raise LotError.of(
            Code.USAGE, f"there is no gate '{name}'", f"the gates are: {', '.join(policy.gates)}"
        )
    require_permission(workspace)
    runs = GateRuns(engine, policy, is_workspace=True, target=workspace.target.name)
    names = [name] if name else policy.gates
    return [runs.job(each, runs.as_seen_by(each, policy.tree), "candidate") for each in names]


def require_permission(workspace: Workspace) -> None:
    if problems := WorkspaceCheck(workspace).permission_problems():
        raise LotError(*problems)


def with_arguments(job: Job, tree: Tree, args: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The command, and the variables to add, by which these arguments reach the gate's test runner."""
    own = job.gate.argv
    if not args:
        return own, {}
    programs = {posixpath.basename(word) for word in own}
    separator = ("--",) if programs & _NEED_SEPARATOR and "--" not in own else ()
    by_runner = CallGraph(replace(job.gate, run=(*own, *separator, _MARKER)), tree).calls
    calls = [call for found in by_runner.values() for call in found]
    is_handed_on = _get_arguments(calls)
    # Perhaps only another of tox's environments has `posargs`, so for pytest the variable is surer. But it
    # can't replace a default path.
    if _has_posargs(calls) and ("pytest" not in by_runner or _names_a_path(tree, job.gate.cwd, args)):
        is_handed_on = True
    if is_handed_on and programs.isdisjoint(_HAND_ON_NOTHING):
        return (*own, *separator, *args), {}
    if "pytest" in by_runner:
        return own, {"PYTEST_ADDOPTS": shlex.join(args), "TOX_OVERRIDE": _THROUGH_TOX}
    raise _not_handed_on(job, calls)


def _not_handed_on(job: Job, calls: list[Call]) -> LotError:
    runner = calls[0].program if calls else "its commands"
    message = f"'{shlex.join(job.gate.argv)}' does not hand arguments on to {runner}"
    hint = f"call {runner} yourself, in the gate's own world: git lot run {shlex.quote(job.name)} --shell"
    return LotError(Problem(Code.USAGE, message, hint, job.name))


def _get_arguments(calls: list[Call]) -> bool:
    """With no runner in sight, the gate's own program is taken for it."""
    return not calls or any(not _ALL_ARGUMENTS.isdisjoint(call.args) for call in calls)


def _has_posargs(calls: list[Call]) -> bool:
    """That is the name that tox and nox have for the arguments after `--`."""
    return any("posargs" in text for call in calls for text in call.via)


def _names_a_path(tree: Tree, cwd: str, args: tuple[str, ...]) -> bool:
    return any(tree.entry(join(cwd, word.partition("::")[0])) for word in args)


def _extended(env: dict[str, str], variables: dict[str, str]) -> dict[str, str]:
    """What the contract lets in stays, ahead of ours."""
    extended = dict(env)
    for name, value in variables.items():
        separator = ";" if name == "TOX_OVERRIDE" else " "
        extended[name] = separator.join(filter(None, (env.get(name), value)))
    return extended


def _shell() -> str:
    return shutil.which(os.environ.get("SHELL") or "sh") or "/bin/sh"
