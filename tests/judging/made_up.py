"""An engine that starts no process, and works each run out from the tree by a toy language.

A code file holds one value. Each line of a test file is a test: `NAME FILE VALUE [FLAG...]`. It passes if that file
holds that value, or if the value is `*`; it is skipped if the file holds `off`. The flags are `needs=NAME` and
`skips-without=NAME`, for a test that must have run before it, and `takes=SECONDS`.
"""

import time
from collections import Counter
from zlib import crc32

from git_lot.gates.engine import Engine
from git_lot.gates.record import Record
from git_lot.gates.reuse import ResolvedJob
from git_lot.judging.evaluate import evaluate
from git_lot.judging.policy import Candidate, Policy
from git_lot.judging.request import Request
from git_lot.rules.reports import BAD, Case, Ending, Footprint, Outcome, Report, Run, Selection
from git_lot.rules.results import Judgement
from git_lot.rules.trees import EMPTY_TREE, FILE, Entry
from git_lot.runners import reach
from git_lot.runners.reach import Changed
from git_lot.scheduling.runs import Conditions


def tests_in(tree):
    """Yield the file, name, code file, wanted value and flags of each test."""
    for file in sorted(tree.listing("tests")):
        for line in tree.read(f"tests/{file}").decode().splitlines():
            name, code, wanted, *flags = line.split()
            yield f"tests/{file}", name, code, wanted, dict(flag.split("=") for flag in flags)


def changed(record, edit):
    paths = {change.path for change in edit.changes}
    return Changed(paths, tests=[Selection(path) for path in sorted(paths - record.nodes) if "test_" in path])


def outcome_of(value, wanted, flags, earlier):
    if value == "off" or {flags.get("skips-without")} - {None, *earlier}:
        return Outcome.SKIPPED
    if wanted not in (value, "*") or {flags.get("needs")} - {None, *earlier}:
        return Outcome.FAILED
    return Outcome.PASSED


def kind_of(job):
    """Describe a job as, say, `base whole` or `replay a b`."""
    task = job.task
    if task.only:
        return " ".join([job.on, *(item.file.removeprefix("tests/test_")[:-3] for item in task.only)])
    return f"{job.on} {'listing' if task.lists_only else 'part' if task.part else 'whole'}"


class MadeUpEngine(Engine):
    def __init__(self, *args):
        super().__init__(*args)
        self.jobs = []
        self.bad_luck = Counter()  # how often each test is yet to fail whatever the code is
        self.are_parts_clashing = False
        self.other_seconds = 0  # that each run spends outside its tests

    def program(self, job):
        return "pytest"

    def _resolve(self, job):
        return ResolvedJob(self.repo, job, "", {}, {})

    def _run_and_store(self, resolved, listener, *, builds_anew):
        self.jobs.append(resolved.job)
        run, log = self._made_up(resolved.job), self.repo.cache / resolved.key
        log.touch()
        self._stored.put(resolved, run, Record(made_at=time.time()), log)
        return run

    def _made_up(self, job):
        tree, task = self.repo.objects.tree(job.tree), job.task
        cases, seconds, left_out, is_stopped = [], Counter(), set(), False
        uses = {}
        for file, name, code, wanted, flags in tests_in(tree):
            if task.only and not any(item.has(Case(f"{file}::{name}", "", file)) for item in task.only):
                continue
            if task.part and task.part.assigned.get(file, crc32(file.encode()) % 2) != task.part.number:
                left_out.add(file)
                continue
            if is_stopped := job.stops_at_failure and any(case.outcome in BAD for case in cases):
                break
            earlier = [case.id.partition("::")[2] for case in cases]
            outcome = outcome_of(tree.read(code).decode(), wanted, flags, earlier)
            if task.lists_only:
                outcome = Outcome.LISTED
            elif self.bad_luck[name] or (task.part and self.are_parts_clashing):
                self.bad_luck[name] = max(0, self.bad_luck[name] - 1)
                outcome = Outcome.FAILED
            uses.setdefault(file, set()).add(code)
            cases.append(Case(f"{file}::{name}", outcome, file))
            seconds[file] += float(flags.get("takes", 0.1))
        has_failed = any(case.outcome in BAD for case in cases) and not (task.only or task.ignores_failures)
        report = Report(
            tuple(cases), (), "stopped" * is_stopped, seconds=dict(seconds), left_out=tuple(left_out)
        )
        ending, footprint = (
            Ending.STOPPED if is_stopped else Ending.EXITED,
            Footprint(is_complete=not is_stopped, reach={"pytest": reach.encode(uses, uses)}),
        )
        return Run(
            ending, int(has_failed), seconds.total() + self.other_seconds, "log", (), report, footprint
        )


class Shop:
    """A base, and verdicts on changes to it."""

    def __init__(self, engine):
        self.engine, self.repo = engine, engine.repo
        self.base, self.commits = None, []

    def _tree(self, files):
        objects = self.repo.objects
        entries = {
            path: text and Entry(FILE, objects.write_blob(text.encode())) for path, text in files.items()
        }
        return objects.edit(objects.tree_of(self.base) if self.base else EMPTY_TREE, entries)

    def commit(self, project, files, message="Base"):
        """Make the base with these changes the base."""
        parent = ("-p", self.base) if self.base else ()
        self.base = project.git("commit-tree", *parent, "-m", message, self._tree(files))

    def policy(self, files):
        candidate = Candidate(
            tree=self._tree(files), base=self.base, base_tree=self.repo.objects.tree_of(self.base)
        )
        return Policy(self.repo, self.engine.ledger, candidate)

    def judge(self, files, on="candidate", is_quick=False, survey=None, **conditions):
        """Judge the base with these changes, as `done` would. `self.runs` then describes the runs that it took."""
        self.engine.jobs.clear()
        request = Request(
            on=on,
            is_quick=is_quick,
            survey=survey,
            conditions=Conditions(is_workspace=on == "candidate", **conditions),
        )
        evaluate(self.engine, self.policy(files), [], request, judgement := Judgement())
        self.runs = list(map(kind_of, self.engine.jobs))
        return judgement

    def verify(self, files, **conditions):
        return self.judge(files, may_fail_early=True, **conditions)


def faults(judgement):
    """Describe each problem by its code and its test's name."""
    return [f"{item.code} {(item.test or '').partition('::')[2]}".strip() for item in judgement.problems]
