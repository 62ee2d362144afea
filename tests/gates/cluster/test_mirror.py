"""What a mirror holds after it has been sent objects by clones of several kinds."""

from contextlib import closing
from pathlib import Path

from git_lot.gates.cluster import worker
from git_lot.gates.cluster.sending import send_lacking
from git_lot.repo import mirror
from git_lot.repo.mirror import Mirror, Needs
from git_lot.repo.repository import Repository


def test_a_full_clone_fills_in_what_shallow_and_partial_ones_left_out(project, tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_cache_root", lambda: tmp_path / "worker")
    monkeypatch.setattr(mirror, "_MOST_PACKS", 2)
    commits = [project.publish({"a.txt": f"{number}\n"}) for number in range(3)]
    project.remote.git("config", "uploadpack.allowFilter", "true")
    project.git("remote", "set-url", "origin", f"file://{project.remote.root}")
    store = Mirror(tmp_path / "worker/repositories/mirror-project")

    def files_after_sending(clone, commit):
        """Each version of the file that the mirror then has."""
        with closing(Repository(Path(clone.root))) as repo:
            needs = Needs(repo, [repo.objects.tree_of(commit)], commit)
            send_lacking(lambda function, *args: function("project", *args), needs, repo.cache)
        with store.as_repository("project", needs.layout) as copy:
            assert copy.git.text("rev-list", "--count", commit) == clone.git("rev-list", "--count", commit)
            blobs = [project.git("rev-parse", f"{each}:a.txt") for each in commits]
            return [copy.objects.read(blob) for blob in blobs if copy.objects.info(blob)]

    assert files_after_sending(project.clone("shallow", "--depth=1"), commits[2]) == [b"2\n"]
    partial = project.clone("partial", "--filter=blob:none")
    assert files_after_sending(partial, commits[1]) == [b"1\n", b"2\n"]
    assert files_after_sending(project, commits[2]) == [b"0\n", b"1\n", b"2\n"]
    assert len(list(store.cache.glob("mirror.git/objects/pack/*.pack"))) <= 2
