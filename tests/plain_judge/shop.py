"""A small project, described apart from any language: functions that return numbers, and their tests."""

from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from plain_judge.features import WITH_A_QUOTE, Feature
from plain_judge.world import World


@dataclass
class Function:
    name: str
    value: int
    spelling: int = 0  # is added and taken away again, so that the text can change alone
    calls: str | None = None  # a function of `money`, whose result is added
    reads_data: bool = False  # the value lies in a data file
    adds_quote: bool = False  # which is 0 until something breaks
    warms: bool = False  # sets up the state of the process
    spoils: bool = False  # ruins that state for good
    needs_warmth: bool = False  # gives a wrong result unless that state is set up


@dataclass
class Module:
    functions: list[Function]
    is_garbled: bool = False


@dataclass
class Check:
    """One test of one function."""

    name: str
    function: str
    expected: int | None  # None asserts nothing
    is_loose: bool = False  # a greater result will do too
    in_child: bool = False  # calls the function in a child process
    has_fixture: bool = False  # the bounds of the result lie in a file
    fixture_path: str | None = None  # of that file, if it does not lie with the tests
    has_spies: bool = False  # replaces the functions for files and paths while it calls the function
    gives: str | None = None  # leaves its result under this key, for a later test
    fails_without: str | None = None
    skips_without: str | None = None  # a result of 0 counts as none
    skips_at_zero: bool = False
    is_skipped: bool = False
    sleep: float = 0

    @property
    def bounds(self):
        """Return the text of its fixture."""
        highest = 99999 if self.is_loose else self.expected
        return f"{self.expected} {highest}\n"


@dataclass
class CheckFile:
    checks: list[Check]
    layout: int = 0  # changes a comment and the blank lines


@dataclass(frozen=True)
class Setting:
    """What stays the same through a history."""

    runner: str
    is_split: bool = False
    is_slow: bool = False
    depends_across_files: bool = False
    outside: Path | None = None  # the folder of its database, if it has one
    feature: Feature | None = None
    world: World | None = None


@dataclass
class Shop:
    setting: Setting
    modules: dict[str, Module]
    check_files: dict[str, CheckFile]
    texts: dict[str, str] = field(default_factory=dict)
    quote: int = 0  # where it comes from a file of the tree
    locked_version: str = "1.0.0"  # of the package, where it comes from that

    @property
    def functions(self):
        return {function.name: function for module in self.modules.values() for function in module.functions}

    @property
    def checks(self):
        return [check for file in self.check_files.values() for check in file.checks]

    def module_of(self, name):
        function = self.functions[name]
        return next(key for key, module in self.modules.items() if function in module.functions)

    def file_of(self, check):
        return next(file for file in self.check_files.values() if check in file.checks)

    def imports_of(self, file):
        return sorted({self.module_of(check.function) for check in file.checks if not check.in_child})

    def result_of(self, name):
        function = self.functions[name]
        return function.value + (self.result_of(function.calls) if function.calls else 0)

    def add_check(self, file_name, function, **traits):
        """Add a test that passes to the end of a file, which may be new."""
        file = self.check_files.setdefault(file_name, CheckFile([]))
        # unittest goes by the order of the names, and Go needs them to differ across files.
        number = max((int(check.name[:2]) for check in file.checks), default=0) + 1
        expected = None if "gives" in traits else self.result_of(function)
        check = Check(f"{number:02}_{file_name}_{function}", function, expected, **traits)
        file.checks.append(check)
        return check


def first_shop(setting, random):
    """Return a project whose suite passes."""

    def function(name, **traits):
        return Function(name, random.randrange(200, 900), **traits)

    money = [function("price"), function("rate", reads_data=True), function("fee"), function("tip")]
    stock = [
        function("total", calls=random.choice(["price", "rate"])),
        *(function(name) for name in ("count", "weight", "order", "coupon", "shelf", "parcel", "spare")),
    ]
    depot = [function("open", warms=True), function("export", warms=True, needs_warmth=True)]
    shop = Shop(setting, {"money": Module(money), "stock": Module(stock), "depot": Module(depot)}, {})
    shop.texts["README.md"] = "# Shop\n"

    later = "invoice" if setting.depends_across_files else "basket"
    shop.add_check("basket", "open")
    shop.add_check("basket", "order", gives="order")
    shop.add_check("basket", "price")
    shop.add_check("invoice", "rate")
    shop.add_check(later, "export")
    shop.add_check(random.choice(["basket", later]), "count", fails_without="order")
    if setting.runner != "jest":  # where a test can't skip itself once it has begun
        shop.add_check(later, "weight", skips_without="order")
    shop.add_check("report", "total")

    names = list(shop.check_files)
    shop.add_check(random.choice(names), "fee", in_child=True)
    shop.add_check(random.choice(names), "shelf", has_fixture=True)
    shop.add_check(random.choice(names), "coupon", skips_at_zero=True)
    shop.add_check(random.choice(names), "tip", is_loose=True)
    if random.random() < 0.5:
        shop.add_check(random.choice(names), "spare", is_skipped=True).expected = -1

    if setting.feature in WITH_A_QUOTE:
        shop.modules["outlet"] = Module([function("offer", adds_quote=True)])
        shop.add_check(random.choice(names), "offer", has_spies=setting.feature is Feature.SPIES)
    if setting.feature is Feature.GOLDEN:
        stock += [function("label"), function("motto")]
        shop.add_check(random.choice(names), "label", has_fixture=True, fixture_path="golden/label.txt")
        shop.add_check(random.choice(names), "motto", has_fixture=True, fixture_path="README.md")

    if setting.is_slow and setting.is_split:
        # Two files sleep, so that the suite is worth splitting between them.
        shop.add_check("basket", "parcel", sleep=1.6)
        shop.add_check("invoice", "parcel", sleep=1.6)
    elif setting.is_slow:
        shop.add_check(random.choice(names), "parcel", sleep=3.2)
    return shop


def rebased(work, base, target):
    """Return `work` with what changed from `base` to `target`, or None if both changed one file."""
    result = deepcopy(work)
    for part in ("modules", "check_files", "texts"):
        ours, old = getattr(result, part), getattr(base, part)
        for name, theirs in getattr(target, part).items():
            if theirs == old.get(name):
                continue
            if ours.get(name) != old.get(name):
                return None
            ours[name] = deepcopy(theirs)
    return result
