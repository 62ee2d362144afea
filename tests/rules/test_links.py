import pytest
from rules.making import Tree
from rules.runs import brief

from git_lot.rules.links import follow, link_problems, linked_files
from git_lot.rules.protection import ProtectedPaths, Protection
from git_lot.rules.trees import LINK

FILES = {"shared/a.py": "", "shared/deep/test_b.py": "", "data/a.json": ""}
PROTECTED = ProtectedPaths((Protection(tests=("test_*.py",), fixtures=("tests/",)),))


def tree(links):
    return Tree(FILES | links, dict.fromkeys(links, LINK))


@pytest.mark.parametrize(
    ("text", "chain", "fault"),
    [
        ("../shared/a.py", ["shared/a.py"], ""),
        (".//../shared/./a.py", ["shared/a.py"], ""),
        ("../alias/test_b.py", ["alias", "shared/deep/test_b.py"], ""),
        ("../alias/../a.py", ["alias", "shared/a.py"], ""),
        ("../shared", ["shared"], "is a link to a directory"),
        ("../../a.py", [], "leads outside the repository"),
        ("/shared/a.py", [], "is an absolute link"),
        ("../build/a.py", [], "leads to a file that is ignored or absent"),
    ],
)
def test_a_link_is_followed_as_the_file_system_would(text, chain, fault):
    links = {"tests/link": text, "alias": "shared/deep"}
    assert follow(tree(links), "tests/link") == (["tests/link", *chain], fault)


def test_a_cycle_ends():
    assert follow(tree({"a": "b", "b": "a"}), "a")[1] == "is a cycle of links"


def test_what_a_test_links_to_is_protected_but_not_what_a_fixture_or_code_does():
    links = {"test_a.py": "hop", "hop": "shared/a.py", "tests/a.json": "../data/a.json", "lib": "data/a.json"}
    assert linked_files(PROTECTED, tree(links), links) == {"test_a.py", "hop", "shared/a.py"}


@pytest.mark.parametrize(
    ("link", "text", "is_refused"),
    [
        ("test_a.py", "shared/a.py", False),
        ("test_a.py", "../a.py", True),
        ("tests/more", "../shared", True),
        ("tests", "shared", True),
        ("tests/data", "../data", False),
        ("tests/dangling", "nowhere", False),
        ("lib", "/usr/lib", False),
    ],
)
def test_an_unsafe_link_is_refused_only_if_tests_are_found_through_it(link, text, is_refused):
    found = brief(link_problems(PROTECTED, tree({link: text}), [link]))
    assert found == ([f"unsafe-link {link}"] if is_refused else [])
