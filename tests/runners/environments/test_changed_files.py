"""The change-time scan finds the same paths however it is divided."""

import pytest
from support import Project

from git_lot.repo.changed_files import changed_since
from git_lot.repo.files import stamp


@pytest.mark.parametrize("split", [[], ["a", "b[1]", "absent"]])
def test_changes_are_found_except_in_skipped_paths(tmp_path, split):
    changed = ["top", "-dash", "a/x", "a/target/x", "b[1]/x", "b1/skipped/x", "c/café"]
    skipped = ["target/x", "b[1]/skipped/x"]
    folder = Project(tmp_path / "root").write(dict.fromkeys([*changed, *skipped, "a/same"], "old"))
    stamp(tmp_path / "mark")
    folder.write(dict.fromkeys([*changed, *skipped], "new"))
    found = changed_since(folder.root, tmp_path / "mark", ["target", "b[1]/skipped"], split)
    assert sorted(path for path in found if (folder / path).is_file()) == sorted(changed)
