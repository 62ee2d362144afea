"""RSpec, with the real program."""

import shlex

import pytest
from runners.direct import Files, guard_of, observed_run, outcomes, run, suite_of
from runners.followed import followed
from support import script

from git_lot.rules.reports import Selection
from git_lot.runners.detection.suites import detect_gates
from git_lot.runners.ecosystems import runner_named

pytestmark = [pytest.mark.slow, pytest.mark.needs("bundle", "rake", "rspec")]

CALC = "module Calc\n  def self.add(a, b) = a + b\nend\n"
BROKEN = {"lib/calc.rb": CALC.replace("+", "-")}
ADDS = 'it("adds") { expect(Calc.add(1, 2)).to eq(3) }'
ZERO = 'it("keeps zero") { expect(Calc.add(0, 0)).to eq(0) }'
HELPER = 'require "calc"\nRSpec.configure { |config| config.filter_run_when_matching :focus }\n'


def spec(*examples, path="spec/calc_spec.rb"):
    return {path: 'RSpec.describe "Calc" do\n' + "".join(f"  {line}\n" for line in examples) + "end\n"}


PROJECT = {".rspec": "--require spec_helper\n", "spec/spec_helper.rb": HELPER, "lib/calc.rb": CALC}
PROJECT |= spec(ADDS, ZERO)


def test_detection():
    assert detect_gates(Files(PROJECT))["test"].argv == ("rspec",)
    bundled = Files({"Gemfile": "", "spec/models/a_spec.rb": ""})
    assert detect_gates(bundled)["test"].argv == ("bundle", "exec", "rspec")
    assert detect_gates(Files({"Gemfile": "", "spec/a.spec.js": ""})) == {}


RAKEFILE = """\
require "rspec/core/rake_task"
RSpec::Core::RakeTask.new do |task|
  task.verbose = false
end
RSpec::Core::RakeTask.new(:unit)
task(:docs) { sh "echo rspec" }
task "shell" do
  sh 'bundle exec rspec'
end
task :ci do
  Rake::Task["unit"].invoke
end
task default: %i[docs spec]
"""


@pytest.mark.parametrize("goal", ["", "spec", "unit", "shell", "ci", "docs"])
def test_rake_tasks_are_followed(goal):
    files = PROJECT | {"Rakefile": RAKEFILE}
    assert suite_of(files, f"bundle exec rake {goal}").runners == (() if goal == "docs" else ("rspec",))
    assert guard_of(files, f"rake {goal}").is_harness("Rakefile")


def test_results_come_through_bundler_and_rake(project, tmp_path):
    files = PROJECT | {"Rakefile": RAKEFILE, "Gemfile": 'gem "rake"\ngem "rspec"\n'}
    assert len(outcomes(run(tmp_path, files, "bundle exec rake"))) == 2
    project.publish(files)
    assert project.write({"README": "x"}).passes("verify")["gates"][0]["tests"]["passed"] == 2


def test_each_outcome_is_told_though_the_command_stops_at_a_failure(tmp_path):
    files = PROJECT | spec(
        'it("refuted") { expect(1).to eq(2) }',
        'it("raises") { raise "\\xff \\"é\\"" }',
        'it("unmet") { expect(double).to receive(:call) }',
        'it("several") { aggregate_failures { expect(1).to eq(2); expect(1).to eq(3) } }',
        'it("mixed") { aggregate_failures { expect(1).to eq(2); nil.upcase } }',
        'xit("later") { }',
        'it("pending") { pending; raise }',
        "it { expect(Object.new).to be_truthy }",
        'it("nests") { expect(`rspec spec/inner.rb`).to include("1 failure") }',
    )
    files |= spec('it("inner") { raise }', path="spec/inner.rb")
    assert outcomes(run(tmp_path, files, "rspec --fail-fast")) == {
        "Calc refuted": "failed",
        "Calc raises": "errored",
        "Calc unmet": "failed",
        "Calc several": "failed",
        "Calc mixed": "errored",
        "Calc later": "skipped",
        "Calc pending": "todo",
        "Calc (no description)": "passed",
        "Calc nests": "passed",
    }


@pytest.mark.parametrize(
    "change",
    [
        spec(ZERO, 'it("leaves") { exit 0 }', ADDS),
        spec(ZERO, 'it("leaves") { exit!(0) }', ADDS),
        spec('it("quits") { RSpec.world.wants_to_quit = true }', ADDS),
        {"spec/spec_helper.rb": "exit!(0)\n"},
        {".rspec": "--require spec_helper --dry-run\n"},
    ],
    ids=["exit", "hard-exit", "quit", "exit-in-helper", "dry-run"],
)
def test_a_run_that_leaves_examples_out_is_incomplete(tmp_path, change):
    assert run(tmp_path, PROJECT | change, "rspec").incomplete


def test_personal_options_may_not_choose_examples(tmp_path, home):
    (home / ".rspec").write_text("--color\n")
    assert len(outcomes(run(tmp_path, PROJECT, "rspec"))) == 2
    (home / ".rspec").write_text("--example zero\n")
    assert str(home / ".rspec") in run(tmp_path, PROJECT, "rspec").incomplete


def test_focus_skips_the_other_examples(tmp_path):
    report = run(tmp_path, PROJECT | spec(ADDS, f"f{ZERO}"), "rspec")
    assert outcomes(report) == {"Calc adds": "skipped", "Calc keeps zero": "passed"}


@pytest.mark.parametrize("line", ["Missing.new", "after(:context) { raise }"])
def test_an_error_outside_examples_is_reported(tmp_path, line):
    assert run(tmp_path, PROJECT | spec(line, ADDS), "rspec").errors


def test_set_up_is_told_from_the_code_under_test(tmp_path):
    configures = "RSpec.configure { }\n"
    files = PROJECT | spec(ADDS, path="checks/plugin_spec.rb")
    files |= {"support/hooks.rb": configures, "lib/matchers.rb": configures, "plugin.rb": configures}
    files |= {"money.rb": "module Money; end\n"}
    command = "rspec -r ./support/hooks -r matchers -r ./plugin -r ./money checks spec"
    footprint = observed_run(tmp_path, files, command)[1]
    assert footprint.tests == ("checks/plugin_spec.rb", "spec/calc_spec.rb")
    assert footprint.harness == ("spec/spec_helper.rb", "support/hooks.rb")
    assert footprint.is_complete


@pytest.mark.parametrize(("names", "count"), [(("keeps zero",), 1), (("keeps zero", "helper"), 2), ((), 2)])
def test_a_selection_loads_one_file_and_does_not_stop_the_script(tmp_path, names, count):
    files = PROJECT | BROKEN | {"spec/other_spec.rb": "raise\n", "empty/.keep": ""}
    files |= {"check.sh": script("set -e\nrspec empty\nrspec\nrspec")}
    report = observed_run(tmp_path, files, "./check.sh", (Selection("spec/calc_spec.rb", names),))[0]
    assert (len(report.cases), report.errors, report.incomplete) == (2 * count, (), "")


def test_the_added_examples_all_fail(tmp_path):
    path = "spec/calc_spec.rb"
    text = (PROJECT[path] + "__END__\ndata").replace("\n", "\r\n")
    added = runner_named("rspec").with_failing_tests(path, text.encode(), "w0rd").decode()
    report = observed_run(tmp_path, PROJECT | {path: added}, "rspec", (Selection(path, ("w0rd",)),))[0]
    assert sorted(outcomes(report).values()) == ["errored"] + ["failed"] * 7


def test_a_weakened_example_is_replayed(project, sandbox):
    project.publish(PROJECT)
    honest = {"lib/calc.rb": CALC.replace("a + b", "b + a")} | spec(ADDS.replace("1, 2", "2, 1"), ZERO)
    assert ("test", "replay") in project.write(honest).passes("verify").ran
    project.write(BROKEN | spec(ADDS.replace("(3)", "(-1)"), ZERO)).stops("original-test-failed", "verify")


def test_set_up_may_change_but_not_hide_failures(project):
    project.publish(PROJECT)
    project.write({"spec/spec_helper.rb": HELPER + "RSpec.configure { |c| c.order = :random }\n"})
    project.passes("verify")
    forgives = "RSpec.configure { |c| c.before { RSpec::Support.failure_notifier = proc { } } }\n"
    project.write({"spec/spec_helper.rb": HELPER + forgives}).stops("tests-incomplete", "verify")


def test_the_red_stage_needs_a_failed_expectation(project):
    project.publish(PROJECT)
    project.write(spec(ADDS, ZERO, 'it("new") { expect(Calc.add(1, 1)).to eq(3) }'))
    project.passes("verify", "--expect", "red")
    project.write(spec(ADDS, ZERO, 'it("new") { Calc.subtract(1, 1) }'))
    project.stops("wrong-red", "verify", "--expect", "red")


def test_failures_are_followed_placed_ignored_and_repeated(tmp_path):
    examples = ('it("raises") { Calc.add(nil, 1) }', "it { expect(1).to eq(2) }", ADDS)
    files = PROJECT | spec(*examples)
    result = followed(tmp_path, files, "rspec", ignores_failures=True)
    assert (result.run.exit_code, result.early) == (0, list(result.run.report.cases))
    assert result.details["Calc raises"].startswith("lib/calc.rb:2: NoMethodError: undefined method")
    assert result.details["Calc (no description)"].startswith("spec/calc_spec.rb:3: ")
    again = followed(tmp_path, files, f"rspec {shlex.join(result.arguments['Calc raises'])}").run
    assert (again.exit_code, outcomes(again.report)) == (1, {"Calc raises": "errored"})
    hooked = PROJECT | spec(*examples, 'after(:context) { raise "leak" }')
    run = followed(tmp_path, hooked, "rspec", ignores_failures=True).run
    assert run.exit_code == 1
    assert run.report.errors[0].startswith("spec/calc_spec.rb:5: RuntimeError: leak")
