"""Others land at the same moment, and acknowledgements get lost."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from landing.releasing import LFS, files_in, hook, lot_on, move_target, picky, states, subjects, tip
from support import script

pytestmark = pytest.mark.needs("git-lfs")


@pytest.mark.slow
def test_eight_clones_land_five_lots_each_at_once(project):
    project.git("lfs", "install", "--skip-repo")
    # A gate that need not run again keeps the attempts short, and so the race tight.
    base = project.publish(picky(gate='inputs = ["check.sh"]') | LFS)
    clones = {f"clone{number}": project.clone(f"clone{number}") for number in range(8)}
    lots = {name: [f"{name}-{number}" for number in range(5)] for name in clones}

    def work(name):
        for lot in lots[name]:
            clones[name].done({f"{lot}.bin": f"content of {lot}"}, lot)
            assert states(clones[name].passes("land")) == ["landed"]

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, clones))
    everything = sorted(lot for names in lots.values() for lot in names)
    assert sorted(subjects(project.remote, f"{base}..main")) == everything
    fresh = project.clone("fresh")
    assert [(fresh / f"{lot}.bin").read_text() for lot in everything] == [
        f"content of {lot}" for lot in everything
    ]
    assert len(fresh.passes("audit", f"{base}..main")["commits"]) == 40


def once_on_main(body):
    """A hook that acts on the first push to main."""
    guard = "grep -q refs/heads/main && mkdir acted 2>/dev/null || exit 0"
    return f"{guard}\nunset $(git rev-parse --local-env-vars) GIT_QUARANTINE_PATH\n{body}"


def push_of(other):
    return f"(cd {other.root} && git pull -q --rebase && git push -q)"


@pytest.mark.slow
@pytest.mark.parametrize(("files", "expected"), [({"c": ""}, "landed"), ({"right": ""}, "failed")])
def test_a_lost_race_is_judged_again_on_the_winner(project, base, files, expected):
    lot_on(project, "topic", {"left": ""})
    other = project.clone("other")
    winner = other.commit(files)
    hook(project.remote, "pre-receive", once_on_main(push_of(other)))
    assert states(project.lot("land")) == [expected]
    assert tip(project.remote, "main^" if expected == "landed" else "main") == winner


@pytest.mark.slow
@pytest.mark.parametrize("on_top", [False, True])
@pytest.mark.parametrize("stays_down", [False, True])
def test_a_lost_acknowledgement_gives_one_landing(project, base, tmp_path, on_top, stays_down):
    lot_on(project, "topic", {"b": "b"})
    moved = move_target(project, {"c": "c"})
    other = project.clone("other")
    later = f"(cd {other.root} && git pull -q && echo edited > b && git commit -qam Later && git push -q)"
    # The remote takes the push, and the line goes dead before its report.
    project.write({".git/upload": script(f'test ! -e {tmp_path}/down && exec git upload-pack "$@"')})
    project.git("config", "remote.origin.uploadpack", str(project / ".git/upload"))
    steps = [later] * on_top + [f"touch {tmp_path}/down"] * stays_down + ["kill -9 $PPID"]
    body = 'test "$1" = committed || { cat >/dev/null; exit 0; }\n' + once_on_main("\n".join(steps))
    hook(project.remote, "reference-transaction", body)

    if stays_down:
        project.stops("remote-failed", "land")
        (tmp_path / "down").unlink()
    assert states(project.passes("land")) == ["already-landed" if stays_down else "landed"]
    assert (project.remote / "acted").exists()
    assert subjects(project.remote, f"{moved}..main") == ["topic 0"] + ["Later"] * on_top
    assert (tip(project, "topic^"), files_in(project, "topic")) == (moved, {"b", "c"})
    project.remote.passes("audit", f"{tip(project, 'topic')}^!")
