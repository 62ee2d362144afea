"""RSpec, through a file that `SPEC_OPTS` has it require."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from git_lot.rules.contract import Gate
from git_lot.rules.patterns import below
from git_lot.rules.protection import Protection
from git_lot.rules.reports import Case, Footprint
from git_lot.rules.trees import Tree
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import is_file, join, shallow_walk
from git_lot.runners.protecting import above, files_among
from git_lot.runners.results.footprints import read_loaded_without_code
from git_lot.runners.results.journal import JournalRunner
from git_lot.runners.results.recordings import steady_start
from git_lot.runners.runner import AddsFailingTests, Call, Detects, Feature, Observes, Repeats

INJECTED = Path(__file__).with_name("injected")
STEERS_RSPEC = rb"\bRSpec(?:\.|::)|\bshared_(?:examples|context)"
FAILURES = {
    "raise": 'raise "must fail"',
    "eq": "expect(1).to eq(2)",
    "be": "expect(false).to be(true)",
    "not_to": "expect(1).not_to eq(1)",
    "include": "expect([1]).to include(2)",
    "match": 'expect("a").to match(/b/)',
    "raise_error": "expect { 1 }.to raise_error(ArgumentError)",
    "receive": "expect(double).to receive(:call)",
}


class RSpec(JournalRunner, Detects, Observes, Repeats, AddsFailingTests):
    name = "rspec"
    features = Feature.IGNORES_FAILURES | Feature.STOPS

    def recognises(self, call: Call) -> bool:
        return not call.has("--version", "-v", "--help", "--init")

    def detect(self, tree: Tree, directory: str) -> Gate | None:
        places = shallow_walk(tree, join(directory, "spec"), 200)
        has_specs = any(name.endswith("_spec.rb") for at in places for name in tree.listing(at))
        if not (has_specs or is_file(tree, join(directory, ".rspec"))):
            return None
        has_bundle = any(is_file(tree, join(directory, name)) for name in ("Gemfile", "gems.rb"))
        return Gate(("bundle", "exec", "rspec") if has_bundle else ("rspec",))

    def protect(self, tree: Tree, call: Call) -> Protection:
        options = files_among(tree, call.cwd, call.values("-O", "--options"))
        return Protection(
            tests=below(call.cwd, ("**/spec/**/*_spec.rb",)),
            fixtures=below(call.cwd, ("/spec/",)),
            harness=(*above(call.cwd, (".rspec", ".rspec-local", ".simplecov")), *options),
        )

    def instrument(self, launch: Launch, calls: Sequence[Call]) -> None:
        hook = launch.scratch / "git_lot_rspec.rb"
        hook.write_bytes((INJECTED / hook.name).read_bytes())
        selections = ("\0".join((item.file, *item.names)) for item in launch.task.only)
        fields = "\0\0".join((launch.roots[-1], *selections))
        (launch.scratch / "rspec-selection").write_bytes(fields.encode(errors="surrogateescape"))
        if launch.task.ignores_failures:
            (launch.scratch / "rspec-ignores-failures").touch()
        if launch.stops_at_failure:
            (launch.scratch / "rspec-stops-at-failure").touch()
        launch.prepend("SPEC_OPTS", shlex.join(("--require", str(hook))), " ")

    def observe(self, launch: Launch) -> Footprint:
        return read_loaded_without_code(
            "rspec", launch, lambda path, text: bool(re.search(STEERS_RSPEC, text))
        )

    def arguments_for(self, case: Case, call: Call) -> tuple[str, ...]:
        title = case.id.removeprefix(f"{case.file}::").removesuffix(" (no description)")
        return (posixpath.relpath(case.file or ".", call.cwd or "."), f"--example={steady_start(title)}")

    def with_failing_tests(self, path: str, content: bytes, word: str) -> bytes | None:
        if not path.endswith(".rb"):
            return None
        examples = "".join(f'  it("{word} {name}") {{ {body} }}\n' for name, body in FAILURES.items())
        code, *data = re.split(rb"(?m)(?=^__END__\r?$)", content, maxsplit=1)
        return b"".join((code, f'\nRSpec.describe "{word}" do\n{examples}end\n'.encode(), *data))


RUNNER = RSpec()
