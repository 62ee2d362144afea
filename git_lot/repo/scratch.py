"""The scratch index: git writes it, and libgit2 reads it through a git directory of our own."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from git_lot.repo.files import remove
from git_lot.repo.git import Git, config_value, create_git_dir, nul_joined
from git_lot.repo.listing import Listing
from git_lot.repo.locks import locked
from git_lot.repo.repository import Repository
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import SUBMODULE, Entry

_CONFIG = """\
bare = false
worktree = {worktree}
trustctime = true
checkStat = default
ignoreStat = false
fsmonitor = false
untrackedCache = false
autocrlf = false
ignoreCase = false
symlinks = true
fileMode = {file_mode}
precomposeUnicode = {precompose}
"""
_PLAIN_INDEX = (
    "core.untrackedCache=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    # Ours is made as version 4. One that git made anew, because ours was deleted, is then easy to tell.
    "index.version=2",
    "index.skipHash=false",
    "core.safecrlf=false",
)
# Up to this many paths fit on a command line, and then a large index is written once, not three times.
_FEW = 100


def scratch_dir(repo: Repository) -> Path:
    return repo.cache / "scratch" / (f"linked-{repo.worktree_id}" if repo.worktree_id else "main")


def index_file(repo: Repository) -> Path:
    return scratch_dir(repo) / "git/index"


def scratch_git(repo: Repository) -> Git:
    return repo.git.using(GIT_INDEX_FILE=index_file(repo)).configured(*_PLAIN_INDEX)


def create_index(repo: Repository, git: Git) -> None:
    """Make an empty index, in a git directory that gives libgit2 our settings and none of the user's."""
    git_dir = index_file(repo).parent
    file_mode = repo.config.get("core.filemode") is None or repo.config.enabled("core.filemode")
    precompose = repo.config.enabled("core.precomposeunicode")
    remove(git_dir)
    config = _CONFIG.format(worktree=config_value(repo.workspace), file_mode=file_mode, precompose=precompose)
    # libgit2 then calls a file unchanged only if its raw bytes are the blob; git decides every other case.
    create_git_dir(git_dir, (), config, {"info/attributes": b"* -text -eol -crlf -ident -filter\n"})
    git.run("update-index", "--index-version=4")


def check_index(index: Path) -> None:
    """Raise if the index has been deleted since `create_index`. Git would take it for an empty one."""
    with suppress(FileNotFoundError), index.open("rb") as file:
        if file.read(8) == b"DIRC\0\0\0\4":
            return
    raise LotError.of(Code.STORAGE, f"'{index}' was deleted while it was in use", "run the command again")


def update_index(
    git: Git, entries: Mapping[str, Entry | None], files: Iterable[str], flagged: Collection[str]
) -> None:
    """Set the entries, then hash the files. A new entry has no stat data, so git must read its file."""
    options = []
    if len(entries) <= _FEW:
        removed = [f"./{path}" for path, entry in entries.items() if entry is None]
        options += ["--force-remove", *removed, "--no-force-remove"]
        for path, entry in entries.items():
            if entry:
                options += ["--cacheinfo", f"{entry.mode},{entry.oid},{path}"]
    else:
        git.set_index_entries(entries)
    # Without --remove, a file that has just vanished is an error, and can't drop out unnoticed.
    git.run("update-index", "--add", "--replace", *options, "-z", "--stdin", input=nul_joined(files))
    if flagged:
        git.run("update-index", "--skip-worktree", "-z", "--stdin", input=nul_joined(flagged))


def indexed_tree(repo: Repository, git: Git, last: TreeId | None, changed: set[str]) -> TreeId:
    """Return the index's tree, given the last one and the paths that have changed since."""
    if last and len(changed) <= _FEW and repo.objects.info(last):
        entries = Listing.of(git, changed).entries(changed) if changed else {}
        tree = repo.objects.edit(last, {path: entries.get(path) for path in changed})
        # Git may be pruning beside us.
        if all(repo.objects.info(entry.oid) for entry in entries.values() if entry.mode != SUBMODULE):
            return tree
    return git.write_tree()


def indexed_paths_like(git: Git, patterns: Iterable[str], below: list[str]) -> list[str]:
    """Return the index's paths below these directories that match any of the gitignore patterns."""
    excludes = [f"--exclude={pattern}" for pattern in patterns if not pattern.startswith("!")]
    places = [f":(literal){directory or '.'}" for directory in below]
    return git.records("ls-files", "-z", "--cached", "--ignored", *excludes, "--", *places)


def snapshot_paths_like(repo: Repository, patterns: Iterable[str], below: list[str]) -> list[str]:
    """Return what `indexed_paths_like` finds in the last snapshot."""
    # Another command may be rebuilding the index.
    with locked(scratch_dir(repo) / "lock"):
        paths = indexed_paths_like(scratch_git(repo), patterns, below)
        check_index(index_file(repo))
    return paths
