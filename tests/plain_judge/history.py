"""Takes a history of lots through the installed commands and through the plain judge, and compares them."""

import json
from collections import Counter
from copy import deepcopy
from itertools import pairwise

import pytest
from plain_judge import edits
from plain_judge.database import Database
from plain_judge.reference import PlainJudge
from plain_judge.shop import first_shop, rebased
from plain_judge.stories import OF_THE_WORLD, PLAIN_COMMITS
from plain_judge.trees import tree_of
from plain_judge.whole_runs import install


def write_tree(project, old, new):
    """Change the files of a workspace from one tree to another, and touch no others."""
    removed = dict.fromkeys(old.keys() - new.keys())
    project.write(removed | {path: text for path, text in new.items() if old.get(path) != text})


def lots_between(shops):
    """Return the trees before and after each lot of a line of commits."""
    return list(pairwise(tree_of(shop) for shop in shops))


def is_early_failure_allowed(answer, work, base):
    """Return True if the work breaks a test that runs alone, and the answer says so."""
    breaks_alone = base.functions["export"].warms and not work.functions["export"].warms
    says_alone = any("alone" in problem["message"] for problem in answer["problems"])
    return breaks_alone and says_alone and answer.exit_code == 1


class History:
    def __init__(self, title, setting, random, project):
        self.setting = setting
        self.random = random
        self.project = project
        self.judge = PlainJudge(setting.runner)
        self.database = Database(setting.outside) if setting.outside else None
        self.diary = [title, str(setting)]
        self.counts = Counter()

        self.target = first_shop(setting, random)
        self.landed = []  # the trees before and after each lot on the target
        self.stack = []  # the shops of the lots that are done, and wait to land
        self.workspace = self.target
        self.last_work = self.target
        self.subject = None

        project.publish(tree_of(self.target))
        install(project.root)  # This once, whatever becomes of the lockfile.
        project.git("switch", "-qc", "work")
        self.colleague = project.clone("colleague")

    @property
    def base(self):
        return self.stack[-1] if self.stack else self.target

    def play(self, chosen_edits):
        first_run = self.judge.run(tree_of(self.target))
        assert first_run.is_green, first_run
        assert len(first_run.passed) == sum(not check.is_skipped for check in self.target.checks)
        assert not self.database or "create" in self.database.new_events()

        for edit in chosen_edits:
            if edit is edits.break_target:
                self.land()
                self.commit_plainly(edit, self.draft(edit))
                self.follow_target()
            elif edit is edits.pin_on_target:
                self.move_target(edit)
                self.land()
                self.follow_target()
            elif edit in OF_THE_WORLD:
                self.change_world(edit)
            else:
                if len(self.stack) == 2 or self.random.random() < 0.6:
                    self.land()
                self.judge_lot(edit)
        self.land()

    def draft(self, edit):
        """Return the base with this edit made."""
        draft = edits.Draft(deepcopy(self.base), self.random, self.last_work, self.subject)
        edit(draft)
        self.subject = draft.subject
        return draft.shop

    def judge_lot(self, edit):
        work = self.draft(edit)
        write_tree(self.project, tree_of(self.workspace), tree_of(work))
        self.workspace = self.last_work = work
        earlier_lots = self.landed + lots_between([self.target, *self.stack])
        verdict = self.judge.judge(tree_of(work), tree_of(self.base), earlier_lots)
        self.diary.append(f"lot {edit.__name__} ({self.subject}): the plain judge says {verdict}")

        if self.random.random() < 0.25:
            self.command("verify", "--quick")  # Only advice, but it leaves its traces in the caches.
        answer = self.command("verify")
        if verdict.passes and is_early_failure_allowed(answer, work, self.base):
            self.counts["early failures, alone"] += 1
        else:
            self.compare(answer, verdict.passes)
        self.compare(self.command("done", "-m", edit.__name__), verdict.passes)

        self.counts[f"lot {verdict.reason}"] += 1
        if verdict.passes:
            self.stack.append(work)

    def change_world(self, edit):
        """Change something outside the tree, and verify a tree that has passed before."""
        edit(self.setting.world)
        self.judge.forget_runs()
        self.discard_edits()
        self.workspace = self.base
        passes = self.judge.run(tree_of(self.base)).is_green
        self.diary.append(f"{edit.__name__}: the plain judge says that the same tree passes: {passes}")
        self.compare(self.command("verify"), passes)
        self.counts["same tree in another world"] += 1

    def land(self):
        """Land the lots that wait, at times on a target that has moved."""
        if not self.stack:
            return
        self.discard_edits()
        if self.random.random() < 0.35:
            self.move_target(self.random.choice(PLAIN_COMMITS))

        good = 0
        for work in self.stack:
            before, after = tree_of(self.target), tree_of(work)
            verdict = self.judge.judge(after, before, self.landed)
            self.diary.append(f"landing: the plain judge says {verdict}")
            self.counts["landing passes" if verdict.passes else "landing fails"] += 1
            if not verdict.passes:
                break
            self.landed.append((before, after))
            self.target = work
            good += 1

        answer = self.command("land")
        states = [landing["state"] for landing in answer["landings"]]
        expected = ["landed"] * good + ["failed"] * (len(self.stack) - good)
        if states != expected:
            self.disagree(f"gave {states}, not {expected}", answer)
        if good < len(self.stack):
            self.last_work = self.target  # What could not land is given up.
        self.stack = []
        self.follow_target()

    def move_target(self, edit):
        """Put a plain commit on the target, unless it would conflict with a waiting lot or be red."""
        draft = edits.Draft(deepcopy(self.target), self.random, self.last_work, self.subject)
        edit(draft)
        stack = [rebased(work, self.target, draft.shop) for work in self.stack]
        if None not in stack and self.judge.run(tree_of(draft.shop)).is_green:
            self.commit_plainly(edit, draft.shop)
            self.stack = stack

    def commit_plainly(self, edit, shop):
        self.diary.append(f"plain commit on the target: {edit.__name__}")
        self.colleague.git("pull", "-q", "--ff-only", "origin", "main")
        write_tree(self.colleague, tree_of(self.target), tree_of(shop))
        self.colleague.publish({})
        self.target = shop

    def discard_edits(self):
        self.project.git("reset", "-q", "--hard")
        self.project.git("clean", "-qfd")

    def follow_target(self):
        """Put the workspace at the target's tip, which must be the tree that the plain judge knows."""
        self.project.git("fetch", "-q", "origin")
        self.discard_edits()
        self.project.git("reset", "-q", "--hard", "origin/main")
        paths = self.project.git("ls-files").splitlines()
        tree = {path: (self.project / path).read_text() for path in paths}
        assert tree == tree_of(self.target), "\n".join(self.diary)
        self.workspace = self.target

    def command(self, *args):
        """Return the answer of an installed command, which must have treated the database well."""
        try:
            answer = self.project.lot(*args)
        except AssertionError as error:
            error.add_note("\n".join(self.diary))
            raise
        self.diary.append(f"    git lot {' '.join(args)}: exit {answer.exit_code} {sorted(answer.codes)}")
        if self.database and (misuse := self.database.misuse(may_clash=self.setting.is_split)):
            self.disagree(misuse, answer)
        return answer

    def compare(self, answer, passes):
        # A refusal has another status, and must not be taken for the failure that was due.
        expected = 0 if passes else 1
        if answer.exit_code != expected or (answer["verdict"] == "pass") != passes:
            self.disagree(f"should have exited with {expected}", answer)

    def disagree(self, complaint, answer):
        details = {key: answer.get(key) for key in ("verdict", "problems", "notes")}
        lines = [*self.diary, f"The last command {complaint}.", json.dumps(details, indent=1)]
        pytest.fail("\n".join([*lines, f"The workspace is {self.project.root}"]), pytrace=False)
