"""`verify`: judge the exact tree that would be committed."""

import shlex
from collections.abc import Sequence
from contextlib import suppress

from git_lot.gates.inputs import sees
from git_lot.lots.refusals import workspace_refusals
from git_lot.lots.rulebook import Rulebook
from git_lot.lots.session import Session, collecting
from git_lot.lots.terms import terms_for
from git_lot.lots.upkeep import keep_within_bounds
from git_lot.lots.work import Work
from git_lot.repo.background import Task
from git_lot.repo.refs import pin
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Expect, Judgement


def verify(
    session: Session,
    *,
    to: str | None = None,
    expect: Expect | None = None,
    gates: Sequence[str] = (),
    reuse: bool = True,
) -> Judgement:
    result = Judgement()
    with collecting(result):
        work = Work(session, to)
        judge_work(work, result, expect, gates, reuse=reuse)
        if work.folded and not any(problem.code is Code.PRIOR_COMMIT for problem in result.problems):
            result.notes.append(
                f"'git lot done' will need --squash, for {len(work.folded)} commit(s) since the base"
            )
        keep_within_bounds(session)
    return result


def describe_rules(rules: Rulebook, into: Judgement) -> None:
    terms = rules.terms
    into.tree, into.binding, into.changed = terms.tree, rules.binding, len(terms.changes)
    into.tests_changed = rules.tests_changed()
    into.revised = [revision.reason for revision in terms.revisions]
    if not terms.has_contract:
        into.detected = {
            name: (f"cd {shlex.quote(gate.cwd)} && " if gate.cwd else "") + shlex.join(gate.argv)
            for name, gate in rules.gates.items()
        }
    if rules.gates and all(gate.inputs for gate in rules.gates.values()):
        inputs = {gate.inputs for gate in rules.gates.values()}
        into.unseen = [path for path, _, _ in terms.changes if not any(sees(item, path) for item in inputs)]


def selected(rules: Rulebook, names: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name not in rules.gates]:
        raise LotError.of(
            Code.USAGE, f"there is no gate '{unknown[0]}'", f"the gates are: {', '.join(rules.gates)}"
        )
    return [name for name in rules.gates if name in names or not names]


def judge_work(
    work: Work,
    result: Judgement,
    expect: Expect | None = None,
    gates: Sequence[str] = (),
    *,
    reuse: bool = True,
) -> None:
    """Judge the workspace, and put the verdict on record whatever it is."""
    session, asked = work.session, None
    with collecting(result):
        _get_ready(work)
        work.describe(result)
        asked = work.stage.expect if work.stage else None
        result.expect, result.partial = expect or ("red" if asked == "red" else "green"), bool(gates)
        pinning = Task(lambda: pin(session.repo, [work.snapshot.tree]))
        try:
            _judge(work, result, gates, reuse)
        finally:
            pinning.result()
    # Only the stage's own question answers a dispatch; one that could not be read answers with its error.
    answers = work.dispatch and not gates and asked in (None, result.expect)
    lot, dispatch = (
        work.record.id if work.record else None,
        work.dispatch.id if work.dispatch and answers else None,
    )
    session.ledger.add_verdict(session.repo.worktree_id, lot, dispatch, result)


def _get_ready(work: Work) -> None:
    """What the base alone decides, while the snapshot is being taken."""
    from git_lot.lots.trial import Trial

    session, tree = work.session, work.base_tree
    # Whatever is wrong here is reported in its turn.
    with suppress(LotError):
        rules = Rulebook(session, terms_for(session, tree, tree), work.base.commit)
        if name := next((name for name, gate in rules.gates.items() if not gate.inputs), None):
            job = Trial(session, rules, is_workspace=True).job(name, tree, "base")
            session.engine.warm_up(job, fill_checkout=work.is_slow_to_snapshot)


def _judge(work: Work, result: Judgement, gates: Sequence[str], reuse: bool) -> None:
    from git_lot.lots.trial import Trial  # Loaded while the snapshot is being taken, not before it begins.

    rules = work.rules
    describe_rules(rules, result)
    result.flagged = sorted(path for path in work.snapshot.flagged if not rules.is_contract_path(path))
    names = selected(rules, gates)
    trial = Trial(work.session, rules, is_workspace=True, reuse=reuse, authority=work.check_authority)
    result.add(*workspace_refusals(work), *trial.refusals(names))
    if result.problems:
        return
    if result.expect == "red":
        since = work.record.entered_tree if work.record and work.dispatch else None
        trial.red(result, names, since or work.base_tree, work.stage.scope if work.stage else ())
    else:
        trial.green(result, names)
    if result.detected and any(problem.code is Code.EXIT_STATUS for problem in result.problems):
        result.notes.append(
            "gates borrow the dependencies that you have installed; "
            'to judge by another command: git lot init --test-command "<command>"'
        )
    work.check_authority()
