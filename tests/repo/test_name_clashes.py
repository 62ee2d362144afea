"""Names that some file systems take for one."""

import pytest
from rules.making import Tree
from support import Project

from git_lot.repo.name_clashes import check_names_are_apart
from git_lot.rules.problems import LotError


@pytest.mark.parametrize(
    ("kept", "lost"), [("a/Test.py", "a/test.py"), ("Dir/a", "dir/b"), ("caf\u00e9", "cafe\u0301")]
)
def test_a_name_that_took_the_place_of_another_is_refused(tmp_path, kept, lost):
    tree, checkout = Tree({kept: "", lost: "", "other": ""}), Project(tmp_path / "checkout")
    checkout.write({kept: "", "other": ""})
    with pytest.raises(LotError, match="are one name on the file system"):
        check_names_are_apart(checkout.root, tree, [lost])
