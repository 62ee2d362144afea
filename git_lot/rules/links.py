"""Tests that are symbolic links: where they lead, and when that is unsafe."""

import posixpath
from collections.abc import Iterable, Iterator

from git_lot.rules.patterns import matches
from git_lot.rules.problems import Code, Problem
from git_lot.rules.protection import ProtectedPaths, Role
from git_lot.rules.trees import DIRECTORY, EXECUTABLE, FILE, LINK, Tree

_LONGEST_CHAIN = 40
_TO_DIRECTORY = "is a link to a directory"


def follow(tree: Tree, link: str) -> tuple[list[str], str]:
    """Return each link on the way and where the chain ends, and why it is unsafe; "" if it is safe."""
    chain: list[str] = []
    place, ahead = "", link.split("/")
    while ahead:
        name = ahead.pop(0)
        if name == ".." and not place:
            return chain, "leads outside the repository"
        if name in ("", ".", ".."):
            place = posixpath.dirname(place) if name == ".." else place
            continue
        step = posixpath.join(place, name)
        entry = tree.entry(step)
        if entry is None:
            return chain, "leads to a file that is ignored or absent"
        if entry.mode != LINK:
            place = step
            continue
        chain.append(step)
        text = (tree.read(step) or b"").decode(errors="surrogateescape")
        if text.startswith("/"):
            return chain, "is an absolute link"
        if len(chain) > _LONGEST_CHAIN:
            return chain, "is a cycle of links"
        ahead = text.split("/") + ahead
    end = tree.entry(place)
    if end is None or end.mode not in (FILE, EXECUTABLE):
        return [*chain, place], _TO_DIRECTORY
    return [*chain, place], ""


def _is_test_link(protected: ProtectedPaths, tree: Tree, link: str) -> bool:
    role = protected.role(link)
    if role in (Role.TEST, Role.HARNESS) or matches(protected.declared, link) or protected.parts(link):
        return role is not None or protected.holds(link)
    if role is None and not protected.role(f"{link}/"):
        return False
    # In or as a test directory, a link is a fixture unless tests are found through it.
    chain, fault = follow(tree, link)
    return fault == _TO_DIRECTORY and _holds_tests(protected, tree, chain[-1], link)


def _holds_tests(protected: ProtectedPaths, tree: Tree, directory: str, seen_as: str) -> bool:
    return any(
        _holds_tests(protected, tree, posixpath.join(directory, name), f"{seen_as}/{name}")
        if entry.mode == DIRECTORY
        else protected.role(f"{seen_as}/{name}") is Role.TEST
        for name, entry in tree.listing(directory).items()
    )


def linked_files(protected: ProtectedPaths, tree: Tree, links: Iterable[str]) -> frozenset[str]:
    """Return every link and file that a test's link leads through or to."""
    chains = (follow(tree, link)[0] for link in links if _is_test_link(protected, tree, link))
    return frozenset(path for chain in chains for path in chain)


def link_problems(protected: ProtectedPaths, tree: Tree, links: Iterable[str]) -> Iterator[Problem]:
    for link in links:
        if _is_test_link(protected, tree, link) and (fault := follow(tree, link)[1]):
            hint = "replace it with the file itself, or with a relative link to a tracked file"
            yield Problem(Code.UNSAFE_LINK, f"the test '{link}' {fault}", hint, path=link)
