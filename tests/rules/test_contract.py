import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from git_lot.rules.contract import Contract
from git_lot.rules.contract_reading import parse_contract, salvage
from git_lot.rules.limits import CONTRACT_BYTES
from git_lot.rules.problems import LotError

GOOD = """\
frozen = ["ci/"]
[gates.lint]
run = ["ruff", "check"]
[gates.test]
run = "cd api && pytest -k 'a or b'"
timeout = 60
covers = ["R1"]
[lots.one]
requirements = ["R1"]
flow = "tdd"
[flows.tdd]
write = { expect = "red", pass = "build" }
build = { expect = "green", pass = "done" }
"""


def parse(text):
    return parse_contract(text if isinstance(text, bytes) else text.encode(), ("pytest", "junit"))


def test_commands_are_split_and_cd_sets_the_directory():
    gate = parse(GOOD).gates["test"]
    assert (gate.argv, gate.cwd) == (("pytest", "-k", "a or b"), "api")


@pytest.mark.parametrize(
    "same",
    [
        "\ufeff" + GOOD,
        GOOD.replace("\n", "\r\n"),
        "# A comment\n\n" + GOOD.replace(" = ", "="),
        GOOD.replace('["ruff", "check"]', '"ruff  check"'),
        GOOD.replace("timeout = 60", "timeout = 60.0\nstrict = false"),
        GOOD.replace('"cd api && ', '"').replace("timeout", 'cwd = "./api/"\ntimeout'),
    ],
)
def test_layout_does_not_count_in_the_digest(same):
    assert parse(same).digest() == parse(GOOD).digest()


def test_meaning_counts_in_the_digest():
    write, build = GOOD.splitlines(keepends=True)[-2:]
    others = [GOOD.replace("60", "61"), GOOD.replace(write + build, build + write), GOOD]
    assert len({parse(text).digest() for text in others}) == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("frozne = []", "unknown key 'frozne'"),
        ('frozen = "ci/"', "'frozen'"),
        ('frozen = ["./ci/"]', "'frozen'"),
        ("frozen = ['ci\\jobs']", "'frozen'"),
        ('gates.a = {run = "x", timeout = 0}', "'gates.a.timeout'"),
        ('gates.a = {run = "x", timeout = nan}', "'gates.a.timeout'"),
        ('gates.a = {run = "x", strict = "yes"}', "'gates.a.strict'"),
        ('gates.a = {run = "x", tiemout = 1}', "'gates.a' in .lot/contract.toml: unknown key 'tiemout'"),
        ("gates.a = {}", "missing key 'run'"),
        ("gates.a.run = []", "names no command"),
        ('gates.a.run = "pytest || true"', "never given to a shell"),
        ('gates.a.run = "lint && pytest"', "never given to a shell"),
        ('gates.a.run = "pytest\xa0-q"', "no-break"),
        ('gates.a.run =\xa0"pytest"', "no-break"),
        ('gates.a.run = "A=$B pytest"', "never given to a shell"),
        ('gates.a.run = "A=1"', "names no command"),
        ('gates.a.run = ["PATH=bin", "pytest"]', "can't set PATH"),
        ('gates.a = {run = "x", build = "GIT_LOT_INSIDE=1 make"}', "can't set GIT_LOT_INSIDE"),
        ('gates.a = {run = "x", prepare = "A=1 make"}', "can't set A"),
        ('gates.a.run = "x \'y"', "quotation"),
        ('gates.a = {run = "x", cwd = "../b"}', "'cwd'"),
        ('gates.a = {run = "x", runner = "nose"}', "'runner'"),
        ('gates.a = {run = "x", runner = "junit"}', "'report'"),
        ('gates.a = {run = "x", report = "../r.xml"}', "'report' must lie inside"),
        ('gates.a = {run = "x", runner = "none", strict = true}', "need a 'runner'"),
        ('gates.a = {run = "x", prepare = "cd b && make"}', "'prepare' runs in"),
        ('gates.a = {run = "x", env = ["A=1"]}', "'env'"),
        ('gates.a = {run = "x", after = ["b"]}', "'gates.a.after'"),
        ('gates.a = {run = "x", after = ["a"]}', "cycle"),
        ('gates."a/b".run = "x"', "a name is"),
        ('lots.l.gates.g = {run = "x", timeout = -1}', "'lots.l.gates.g.timeout'"),
        ('flows.f.s = {expect = "blue", pass = "done"}', "'flows.f.s.expect'"),
        ('trust.approvers = ["someone"]', "'trust.approvers'"),
        ("[gates.a]\n[gates.a]", "not valid TOML"),
        (GOOD.encode("utf-16"), "UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (CONTRACT_BYTES + 1), "limit"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_fault_is_refused_by_name(text, said):
    with pytest.raises(LotError) as caught:
        parse(text)
    assert caught.value.code == "contract-invalid"
    assert said in str(caught.value)


COSTLY = {
    "a deep key": (".".join("a" * 30_000) + " = 1", "more than 32 parts"),
    "many tables": ("[[a]]\n" * 130_000, "more than 250,000"),
    "a long number": ("version = 0x" + "f" * 5000, "longer than 1,000"),
    "a long command": (f"gates.a.run = '{'a' * 20_001}'", "put it in a script"),
    "a long name": (f"lots.'{'a' * 100_000}'.needs = ['b']", "a name is"),
    "a long flow name": (f"flows.{'a' * 101}.s = {{expect = 'red', pass = 'done'}}", "a name is"),
    "a run of stars": (f"frozen = ['{'*' * 1000}x']", "too many '*'"),
    "stars in one name": ("lots.l.scope = ['*a*a*a*a*a*b']", "too many '*'"),
    "stars in many names": (f"tests = ['{'**/a/' * 7}']", "too many '*'"),
    "many patterns": (f"frozen = {['a'] * 10_001}", "more than 10,000 patterns"),
    "wide ranges": (f"frozen = ['{'[a-龥]' * 1000}']", "too many of its patterns"),
    "many faults": (f"lots.l.needs = {['b'] * 5000}", "there is no 'b'"),
}


@pytest.mark.parametrize("name", COSTLY)
def test_a_contract_that_is_costly_to_read_is_refused_briefly(name):
    text, said = COSTLY[name]
    with pytest.raises(LotError) as caught:
        parse(text)
    assert caught.value.code == "contract-invalid"
    assert said in str(caught.value)
    assert len(caught.value.problems) <= 100
    assert len(str(caught.value)) < 1100


def test_a_large_plan_is_read():
    lots = "".join(f'[lots.l{n}]\nscope = ["d{n}/**/*.py"]\nneeds = ["l{n - 1}"]\n' for n in range(1, 3000))
    assert parse(f"[lots.l0]\n{lots}").lots["l2999"].needs == ("l2998",)


def test_an_invalid_contract_keeps_its_target_and_keys():
    kept = salvage(b'target = "trunk"\nfrozne = []\ntrust.approvers = ["key"]\n')
    assert (kept.target, kept.approvers) == ("trunk", ("key",))
    assert salvage(COSTLY["a deep key"][0].encode()) == salvage(b"[") == Contract()


STAGE = 'expect = "green", pass = '


@pytest.mark.parametrize(
    ("text", "key", "said"),
    [
        ('lots.a.needs = ["b"]', "lots.a.needs", "there is no 'b'"),
        ('lots.a.needs = ["b"]\nlots.b.needs = ["a"]', "lots.a.needs", "a cycle: a -> b -> a"),
        ('lots.a.flow = "f"', "lots.a.flow", "there is no flow 'f'"),
        (
            'gates.g.run = "x"\nlots.a.gates.g.run = "y"',
            "lots.a.gates.g",
            "a top-level gate has the same name",
        ),
        (
            'lots.a.requirements = ["R"]\nlots.b.gates.g = {run = "x", covers = ["R"]}',
            "lots.a.requirements",
            "no gate of this lot covers 'R'",
        ),
        (
            'lots.a.requirements = ["R", "R"]\nlots.a.gates.g = {run = "x", covers = ["R"]}',
            "lots.a.requirements",
            "'R' is listed twice",
        ),
        ('lots.a.scope = ["[b-a]"]', "lots.a.scope", "'[b-a]' is not a gitignore-style pattern"),
        (f'flows.f.s = {{{STAGE}"done", fail = "t"}}', "flows.f.s.fail", "there is no stage 't'"),
        (f'flows.f.done = {{{STAGE}"done"}}', "flows.f.done", "this can't be the name of a stage"),
        (
            f'flows.f.s = {{{STAGE}"s"}}\nflows.f.t = {{{STAGE}"done"}}',
            "flows.f",
            "no path leads from its first stage to 'done'",
        ),
    ],
)
def test_a_fault_in_the_plan_is_the_only_problem(text, key, said):
    with pytest.raises(LotError) as caught:
        parse(text)
    assert [problem.message for problem in caught.value.problems] == [
        f"'{key}' in .lot/contract.toml: {said}"
    ]


def test_what_is_frozen():
    paths = [
        ".lot/contract.toml",
        ".LOT/x",
        ".lfsconfig",
        "ci/run",
        "src/ci/run",
        ".lots",
        "src/.lot/x",
        "a.py",
    ]
    assert [path for path in paths if parse(GOOD).is_frozen(path)] == paths[:5]


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(LotError, match="format 2") as caught:
        parse("version = 2\nsomething = 1")
    assert caught.value.code == "newer-format"


KEYS = st.sampled_from(
    ["frozen", "target", "version", "gates", "gates.a", "gates.a.run", "gates.a.cwd", "gates.a.inputs",
     "gates.a.prepare", "lots.l", "lots.l.scope", "lots.l.gates.g.run", "lots.l.needs", "flows.f", "flows.f.s",
     "flows.f.s.pass", "trust"]
)  # fmt: skip
TEXTS = st.text('ab /\\*![]-#&"$.cd', max_size=8).map(lambda text: f"'{text}'")
VALUES = (
    TEXTS
    | TEXTS.map(lambda text: f"[{text}]")
    | st.sampled_from(["1", "{}", "[]", "true", "1979-05-27", "[{}]"])
)


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, VALUES, max_size=3))
def test_any_contract_is_read_or_refused(table):
    try:
        assert len(parse("".join(f"{key} = {value}\n" for key, value in table.items())).digest()) == 64
    except LotError as error:
        assert error.code == "contract-invalid"
