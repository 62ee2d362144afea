"""Applying a change on another tree gives what git's own merge gives, also where no merge is run."""

import random
from contextlib import closing

from git_lot.repo.merge import _merged, _needs_no_merge, apply_change
from git_lot.repo.repository import Repository
from git_lot.rules.trees import EMPTY_TREE, FILE, Entry

PATHS = ["a", "b", "d/a", "d/b", "d/e/a", "d/e/b", "d/e", "d", "f/a", "f/b", "f"]


def test_a_change_is_applied_as_git_merges_it(project):
    with closing(Repository(project.root)) as repo:
        blobs = [Entry(FILE, repo.objects.write_blob(f"{number}\n".encode() * 9)) for number in range(4)]
        chance = random.Random(1)

        def tree(files):
            return repo.objects.edit(EMPTY_TREE, files)

        def edited(files):
            if chance.random() < 0.25:
                return {path.replace("d/", "moved/"): entry for path, entry in files.items()}
            path = chance.choice(PATHS)
            kept = {
                other: entry
                for other, entry in files.items()
                if not f"{other}/".startswith(f"{path}/") and not path.startswith(f"{other}/")
            }
            return kept if chance.random() < 0.2 else kept | {path: chance.choice(blobs)}

        compared = 0
        for _ in range(400):
            files = edited({"a": blobs[0], "d/a": blobs[1], "d/e/a": blobs[2]})
            old, new, onto = tree(files), tree(edited(files)), tree(edited(files))
            if _needs_no_merge(repo.objects.diff(old, new), repo.objects.tree(old), repo.objects.tree(onto)):
                assert apply_change(repo, old, new, onto) == _merged(repo, old, new, onto)
                compared += 1
        assert compared > 50
