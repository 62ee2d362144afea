"""What the landing tests share: lots on branches, hooks, keys, and forged receipts."""

import hashlib
import json
from pathlib import Path

from support import Project, gated, script

NOTES = "refs/notes/lot"
# A file named `bad` fails alone; `left` and `right` fail only together.
PICKY = "test ! -e bad && ! { test -e left && test -e right; }"
LFS = {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n"}


def picky(contract="", gate=""):
    return gated(PICKY, contract, gate)


def lot_on(project, branch, *changes, start="origin/main"):
    """A branch with one sealed commit for each change. Gives the last."""
    project.git("switch", "-q", "--no-track", "-c", branch, start)
    return [project.done(files, f"{branch} {number}") for number, files in enumerate(changes)][-1]


def plain_on(project, branch, files, start="origin/main"):
    project.git("switch", "-q", "--no-track", "-c", branch, start)
    return project.commit(files, branch)


def move_target(project, files, branch="main"):
    """Someone else pushes a plain commit, which this clone has not fetched."""
    other = project.clone(f"mover-{len(list(Path.home().parent.glob('mover-*')))}", "-b", branch)
    commit = other.commit(files, "Meanwhile")
    other.git("push", "-q")
    return commit


def tip(repository, ref="main"):
    return repository.git("rev-parse", ref)


def files_in(repository, ref="main"):
    return set(repository.git("ls-tree", "-r", "--name-only", ref).split("\n")) - set(picky())


def subjects(repository, commits):
    return repository.git("log", "--reverse", "--format=%s", commits).splitlines()


def refs(repository, *prefixes):
    return repository.git("for-each-ref", *prefixes)


def states(answer):
    return [landing["state"] for landing in answer["landings"]]


def faults(answer):
    """Commit -> its problem codes."""
    found = {}
    for problem in answer["problems"]:
        found.setdefault(problem["commit"], set()).add(problem["code"])
    return found


def hook(remote, name, body):
    remote.write({f"hooks/{name}": script(body)})


def receipt(repository, commit):
    return json.loads(repository.git("notes", "--ref=lot", "show", commit))


def forge(project, commit, edit=lambda evidence: None, files=None):
    """What a dishonest clone can make: the commit with other files or evidence, and every digest in order."""
    statement, parent = receipt(project, commit), f"{commit}^"
    project.git("reset", "-q", "--hard", commit)
    project.write(files or {}).git("add", "-A")
    old_tree, tree = tip(project, f"{commit}^{{tree}}"), project.git("write-tree")
    statement = json.loads(json.dumps(statement).replace(old_tree, tree))
    edit(statement["predicate"]["lot"])
    note = json.dumps(statement) + "\n"
    trailers = {
        "Lot-Evidence": hashlib.sha256(note.encode()).hexdigest(),
        "Lot-Change": hashlib.sha256(f"{tip(project, f'{parent}^{{tree}}')} {tree}".encode()).hexdigest(),
        "Lot-Contract": statement["predicate"]["lot"]["contract"],
        "Lot-Revised": "; ".join(r["reason"] for r in statement["predicate"]["lot"].get("revisions", ())),
    }
    lines = project.git("log", "-1", "--format=%B", commit).splitlines()
    lines = [line for line in lines if line.partition(":")[0] not in trailers]
    lines += [f"{key}: {value}" for key, value in trailers.items() if value]
    forged = project.git("commit-tree", tree, "-p", parent, input="\n".join(lines) + "\n")
    set_note(project, forged, note)
    project.git("reset", "-q", "--hard", forged)
    return forged


def set_note(repository, commit, content):
    blob = repository.git("hash-object", "-w", "--stdin", input=content)
    repository.git("notes", "--ref=lot", "add", "-f", "-C", blob, commit)


def push_plainly(project):
    project.git("push", "-q", "origin", "HEAD:main", f"+{NOTES}")


def make_key(name):
    """Gives the public key; the private one is ~/NAME."""
    Project(Path.home()).run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", name)
    return Path.home().joinpath(f"{name}.pub").read_text().strip()


def sign_as(project, name, commits=False):
    project.git("config", "user.signingKey", f"~/{name}")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "commit.gpgSign", str(commits))


def url_clone(project, name, *options):
    """Through a URL, since a clone of a path ignores --depth and --filter."""
    project.remote.git("config", "uploadpack.allowFilter", "true")
    place = Path.home().parent / name
    project.git("clone", "-q", *options, project.remote.root.as_uri(), str(place))
    return Project(place)


def add_history(repository, count, branch="main"):
    """Many plain commits, quickly. They are dated before their parent, as by a wrong clock."""
    start = f"from {tip(repository, branch)}\n"
    stream = "".join(
        f"commit refs/heads/{branch}\ncommitter T <t@example.invalid> {1_700_000_000 + n} +0000\n"
        f"data 3\nOld\n{'' if n else start}M 644 inline old\ndata <<E\n{n}\nE\n"
        for n in range(count)
    )
    repository.git("fast-import", "--quiet", input=stream)
    return tip(repository, branch)
