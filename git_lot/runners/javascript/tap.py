"""Any command that prints TAP, with a hook for ava and tape."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Footprint, Report
from git_lot.rules.trees import Tree
from git_lot.runners.javascript import base, footprint
from git_lot.runners.javascript.failing_tests import with_failing_tap_tests
from git_lot.runners.javascript.hooks import add_hook
from git_lot.runners.launch import Launch
from git_lot.runners.protecting import USUAL_TEST_DIRECTORIES
from git_lot.runners.results.reading import remove_reports
from git_lot.runners.results.tap import read_tap
from git_lot.runners.runner import AddsFailingTests, Call, Feature, Observes, Runner

NODE_PROGRAMS = ("tape", "ava", "tap")


class Tap(Runner, Observes, AddsFailingTests):
    features = Feature.READS_ARE_KNOWN

    def recognises(self, call: Call) -> bool:
        return True

    def protect(self, tree: Tree, call: Call) -> Protection:
        tests = below(call.cwd, (*USUAL_TEST_DIRECTORIES, "*.bats"))
        if call.program not in NODE_PROGRAMS:
            return Protection(tests)
        configs = ("ava.config.", ".taprc")
        found = base.protection(tree, call, configs, call.program, base.scripts("test", "test-*"))
        return replace(found, tests=found.tests + tests)

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        remove_reports(launch)
        if any(call.program in ("ava", "tape") for call in calls):
            add_hook("tap", launch)
        if any(call.program == "tap" for call in calls):
            launch.env["TAP_REPORTER"] = "tap"

    def read(self, launch: Launch, log: Path) -> list[Report]:
        return read_tap(launch, log)

    def observe(self, launch: Launch) -> Footprint:
        return footprint.observe("tap", launch)

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        return with_failing_tap_tests(path, content, word)


RUNNER = Tap()
