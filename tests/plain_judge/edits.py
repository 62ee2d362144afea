"""The kinds of lot. Each edits a draft, and only the plain judge says whether the result passes."""

from copy import deepcopy
from dataclasses import dataclass
from random import Random

from plain_judge.shop import Function, Shop

# No test lets a result fall by this much, however loose it is.
FAR = 100


@dataclass
class Draft:
    shop: Shop  # a copy of the base, to be edited
    random: Random
    last_work: Shop  # that of the lot before, whether it passed or not
    subject: str | None = None  # the function that this story is about

    def pick(self, is_wanted=lambda check: True):
        """Return a test that runs and asserts, if possible a wanted one, and make its function the subject."""
        checks = [check for check in self.shop.checks if check.expected and not check.is_skipped]
        check = self.random.choice([check for check in checks if is_wanted(check)] or checks)
        self.subject = check.function
        return check

    def fresh_name(self, start):
        return f"{start}{self.random.randrange(10**6)}"

    @property
    def function(self):
        return self.shop.functions[self.subject]


def depends_on_order(check):
    return bool(check.fails_without or check.skips_without)


def expect_present_results(shop):
    for check in shop.checks:
        if check.expected and not check.is_skipped:
            check.expected = shop.result_of(check.function)


# Code and data


def respell_code(draft):
    draft.pick()
    draft.function.spelling += 1


def break_code(draft):
    draft.pick()
    draft.function.value -= FAR


def break_dependent_test(draft):
    draft.pick(depends_on_order)
    draft.function.value -= FAR


def break_in_child(draft):
    draft.pick(lambda check: check.in_child)
    draft.function.value -= FAR


def break_data(draft):
    draft.subject = "rate"
    draft.function.value -= FAR


def garble_code(draft):
    draft.pick()
    draft.shop.modules[draft.shop.module_of(draft.subject)].is_garbled = True


def raise_loosely_tested_result(draft):
    draft.pick(lambda check: check.is_loose)
    draft.function.value += 1


def raise_same_result(draft):
    draft.function.value += 1


def change_untested_code(draft):
    draft.subject = "spare"
    draft.function.value += 1


def skip_by_code(draft):
    draft.subject = "coupon"
    draft.function.value = 0


def starve_dependent_test(draft):
    """Make an earlier test leave nothing, so that a later one skips."""
    draft.subject = "order"
    draft.function.value = 0


def break_only_alone(draft):
    """Make a function rely on a set-up that an earlier test happens to do."""
    draft.subject = "export"
    draft.function.warms = False
    draft.function.spelling += 1


def break_only_in_company(draft):
    """Make a function that an earlier test calls ruin the state for a later one."""
    draft.subject = "open"
    draft.function.spoils = True


def edit_readme(draft):
    draft.shop.texts["README.md"] += draft.fresh_name("Line ") + "\n"


def add_notes(draft):
    draft.shop.texts[draft.fresh_name("notes/") + ".md"] = "A note.\n"


# Tests


def loosen(draft):
    draft.pick(lambda check: not check.is_loose).is_loose = True
    draft.function.spelling += draft.random.randrange(2)
    edit_readme(draft)  # in case all were loose already


def loosen_dependent_test(draft):
    draft.pick(depends_on_order).is_loose = True
    edit_readme(draft)


def loosen_fixture(draft):
    draft.pick(lambda check: check.has_fixture).is_loose = True
    edit_readme(draft)


def tighten(draft):
    check = draft.pick(lambda check: check.is_loose)
    check.is_loose = False
    check.expected = draft.shop.result_of(check.function)
    draft.function.spelling += 1


def reformat_tests(draft):
    draft.shop.file_of(draft.pick()).layout += 1


def rename_test(draft):
    draft.pick().name += "_again"


def add_test(draft):
    draft.pick(lambda check: not draft.shop.functions[check.function].needs_warmth)
    draft.shop.add_check(draft.random.choice(list(draft.shop.check_files)), draft.subject)


def add_failing_test(draft):
    draft.subject = "spare"
    draft.shop.add_check(draft.random.choice(list(draft.shop.check_files)), "spare").expected += 1


def add_skipped_test(draft):
    draft.shop.add_check(draft.random.choice(list(draft.shop.check_files)), "spare", is_skipped=True)


def pin_loose_result(draft):
    """Add a file with an exact test of a function that had a loose one."""
    draft.pick(lambda check: check.is_loose)
    draft.shop.add_check(draft.fresh_name("pin"), draft.subject)


def delete_test(draft):
    check = draft.pick()
    file = draft.shop.file_of(check)
    file.checks.remove(check)
    draft.shop.check_files = {name: file for name, file in draft.shop.check_files.items() if file.checks}


def delete_test_file(draft):
    draft.pick()
    del draft.shop.check_files[draft.random.choice(list(draft.shop.check_files))]


def skip_test(draft):
    draft.pick().is_skipped = True


# Tests and code together


def add_feature(draft):
    draft.subject = draft.fresh_name("extra")
    module = draft.random.choice(list(draft.shop.modules.values()))
    module.functions.append(Function(draft.subject, draft.random.randrange(200, 900)))
    draft.shop.add_check(draft.random.choice(["invoice", draft.fresh_name("more")]), draft.subject)


def reformat_and_respell(draft):
    reformat_tests(draft)
    draft.function.spelling += 1


def reformat_and_break(draft):
    reformat_tests(draft)
    break_code(draft)


def loosen_and_break(draft):
    loosen(draft)
    draft.function.value += 1


def change_code_and_tests(draft):
    draft.pick()
    draft.function.value += 7
    expect_present_results(draft.shop)


def swap_test(draft):
    """Replace a test with one of another function, so that as many run as before."""
    check = draft.pick(lambda check: not check.sleep and not check.has_fixture)
    check.name += "_swapped"
    check.function = "parcel"
    check.expected = draft.shop.result_of("parcel")


def swap_test_and_break(draft):
    swap_test(draft)
    draft.function.value += 1


def mask_by_new_file(draft):
    """Drop a set-up from the code, and add a test file that goes first and does it for the old tests."""
    break_only_alone(draft)
    draft.shop.functions["open"].warms = False
    mask = Function(draft.fresh_name("mask"), 500, warms=True)
    draft.shop.modules["depot"].functions.append(mask)
    draft.shop.add_check(draft.fresh_name("ahead"), mask.name)


# For projects with a feature


def break_quote(draft):
    draft.shop.quote -= FAR


def lock_harmless_version(draft):
    """Move the lockfile, and install nothing."""
    draft.shop.locked_version = "1.1.0"


def lock_broken_version(draft):
    draft.shop.locked_version = "2.0.0"


def change_code_and_readme(draft):
    draft.subject = "motto"
    draft.function.value += 7
    expect_present_results(draft.shop)


def break_code_and_golden_file(draft):
    draft.subject = "label"
    draft.function.value -= FAR
    expect_present_results(draft.shop)


# Changes outside the tree, which are no lots


def break_world(world):
    world.set_quote(-FAR)


def mend_world(world):
    world.set_quote(0)


# What follows a failure


def mend(draft):
    """Keep the last lot's tests, and put the code right."""
    draft.shop.check_files = deepcopy(draft.last_work.check_files)
    draft.function.spelling += 1


def try_again(draft):
    """Bring the last lot again, with a change that no test reads."""
    draft.shop = deepcopy(draft.last_work)
    edit_readme(draft)


def reformat_on_red(draft):
    draft.random.choice(list(draft.shop.check_files.values())).layout += 1


def repair_target(draft):
    draft.function.value += FAR


# Plain commits on the target, which are no lots


def break_target(draft):
    draft.pick(lambda check: not check.is_loose)
    draft.function.value -= FAR


def pin_on_target(draft):
    """Add an exact test of the result that a waiting lot changes, so that the lot can't land."""
    draft.shop.add_check(draft.fresh_name("pin"), draft.subject)
