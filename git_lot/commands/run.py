"""`run`: a gate's command, or a shell, in the gate's own world and on the user's terminal."""

import os
import shutil
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.gates.attached import AttachedExecution
from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.judging.request import work_job
from git_lot.judging.workspace import Workspace
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.verdicts import open_workspace, request_for
from git_lot.rules.contract import CommandLine
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Run
from git_lot.rules.results import collecting
from git_lot.rules.troubleshooting import Ran
from git_lot.runners.arguments import with_arguments, with_variables
from git_lot.runners.suite import Suite

# Start-up files would put other programs first on the gate's PATH.
_WITHOUT_STARTUP_FILES = {"bash": ("--norc",), "zsh": ("--no-rcs",), "fish": ("--no-config",)}
# Gates share a checkout only if they keep the same paths. So no verdict rests on what was built by hand.
_SHELLS_OWN_CHECKOUT = ".git-lot-shell"


class RunOptions(Struct, frozen=True, kw_only=True):
    gate: str | None = None
    args: tuple[str, ...] = ()
    shell: bool = False
    to: str | None = None
    staged: bool = False
    stdout: int = 1


def run_gate(context: Context, options: RunOptions) -> Ran:
    result = Ran()
    with collecting(result), closing(Engine(*context)) as engine:
        workspace = open_workspace(*context, options.to, staged=options.staged)
        workspace.describe(result)
        job, *others = workspace_jobs(workspace, options.gate)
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


def _run_attached(engine: Engine, job: Job, options: RunOptions) -> Run:
    caches = job.suite.caches
    if options.shell:
        # The gate's own first word still decides what is borrowed.
        plain = _WITHOUT_STARTUP_FILES.get(os.path.basename(_shell()), ())
        words, variables = (job.gate.argv[0], *plain, *options.args), {"PS1": "(lot) $ "}
        caches += (_SHELLS_OWN_CHECKOUT,)
    else:
        tree = engine.repo.objects.tree(job.tree)
        words, variables = with_arguments(job.name, job.gate, tree, options.args)
    own = with_variables(dict(job.gate.variables), variables)
    words = CommandLine({name: own[name] for name in job.gate.variables}, words).words
    # With no runner to report to us, the output is the one that people know.
    attached = replace(job, gate=replace(job.gate, run=words), suite=Suite(caches=caches))
    with engine.execution(attached, AttachedExecution) as (execution, program, env):
        assert isinstance(execution, AttachedExecution)
        execution.stdout, execution.may_run_staged = options.stdout, not options.shell
        engine.progress.note("this is a checkout of your workspace; edits made in it are thrown away")
        env = with_variables(env, variables)
        return execution.run(_shell() if options.shell else program, env)


def workspace_jobs(workspace: Workspace, name: str | None) -> list[Job]:
    """Return the job of that gate, or else of each, on the workspace's snapshot. Raises unless they may run."""
    policy = workspace.policy
    if not policy.gates:
        raise LotError(*policy.refusals())
    if name is not None and name not in policy.gates:
        hint = f"the gates are: {', '.join(policy.gates)}"
        raise LotError.of(Code.USAGE, f"there is no gate '{name}'", hint)
    require_permission(workspace)
    names = [name] if name else policy.gates
    return [work_job(policy, each, request_for(workspace), workspace.target.name) for each in names]


def require_permission(workspace: Workspace) -> None:
    if problems := WorkspaceCheck(workspace).permission_problems():
        raise LotError(*problems)


def _shell() -> str:
    return shutil.which(os.environ.get("SHELL") or "sh") or "/bin/sh"
