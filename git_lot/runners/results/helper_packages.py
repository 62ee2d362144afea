"""Which of a project's Go packages or Rust crates only serve its tests.

That only tests import a package proves nothing, since the same is true of a library whose tests stand apart.
Taking code for a helper would replay the old code, so a package in doubt counts as code.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from git_lot.runners.manifests import with_needs

_TEST_NAME = r"(?i)(^|[/_.-])(test(?!imon)|e2e|fixture|assert)"
_HELPER_NAME = r"(?i)(^|[/_.-])(helper|support|golden|expect)"


class Package(NamedTuple):
    directory: str
    imports: list[str]
    test_imports: list[str]


class Traits(NamedTuple):
    """What takes reading a package's files to know."""

    has_code: bool
    is_tested: bool  # the gate runs tests of its own
    is_private: bool  # it is not offered to the project's users
    is_for_tests: bool = False  # its source shows that it is


def _reached(packages: Mapping[str, Package], names: Iterable[str]) -> set[str]:
    """Return these packages and all of the project's that they import."""
    return set(with_needs(packages.keys() & names, lambda name: packages.keys() & packages[name].imports))


def _users(packages: Mapping[str, Package], suspects: set[str], name: str) -> list[str]:
    """Return the other packages whose tests import this one, directly or through a suspect."""
    ways = set(
        with_needs([name], lambda way: (other for other in suspects if way in packages[other].imports))
    )
    return [user for user in packages if user != name and not ways.isdisjoint(packages[user].test_imports)]


def helper_packages(packages: Mapping[str, Package], traits_of: Callable[[str], Traits]) -> set[str]:
    """Return the names of the packages that only serve tests."""
    imported = (
        other for name, package in packages.items() for other in package.test_imports if other != name
    )
    used = _reached(packages, imported)
    suspects = used - _reached(packages, packages.keys() - used)
    if not suspects:
        return set()
    traits_of = cache(traits_of)
    top = posixpath.commonpath([package.directory for package in packages.values()])

    def is_named(name: str, pattern: str) -> bool:
        return bool(re.search(pattern, packages[name].directory.removeprefix(top)))

    def is_helper(name: str) -> bool:
        traits, users = traits_of(name), _users(packages, suspects, name)
        inside = posixpath.join(packages[name].directory, "")
        if any(packages[user].directory.startswith(inside) for user in users):
            return False  # it holds those tests
        if traits.is_for_tests or is_named(name, _TEST_NAME):
            return traits.is_private or not traits.is_tested
        if traits.is_tested or not (traits.is_private or is_named(name, _HELPER_NAME)):
            return False
        # Tests that have code of their own beside them are about that code.
        return all(traits_of(user).has_code and not is_named(user, _TEST_NAME) for user in users)

    code = _reached(packages, packages.keys() - set(filter(is_helper, suspects)))
    return suspects - code if any(traits_of(name).has_code for name in code) else set()
