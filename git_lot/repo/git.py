"""The one place that starts git."""

import os
import re
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from git_lot.repo.files import is_full, moved_or_deleted
from git_lot.repo.tracing import traced
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.trees import Entry

STAND_IN_NAME, STAND_IN_EMAIL = "git lot", "lot@localhost"

NO_SPACE = re.compile("no space left|out of diskspace|quota exceeded", re.IGNORECASE)

# What `git rev-parse --local-env-vars` lists, less config, plus what changes the meaning of our arguments.
_LOCATING = frozenset(
    "GIT_DIR GIT_WORK_TREE GIT_IMPLICIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY "
    "GIT_ALTERNATE_OBJECT_DIRECTORIES GIT_CONFIG GIT_PREFIX GIT_INTERNAL_SUPER_PREFIX GIT_SHALLOW_FILE "
    "GIT_REPLACE_REF_BASE GIT_QUARANTINE_PATH GIT_NAMESPACE GIT_ATTR_SOURCE GIT_GLOB_PATHSPECS "
    "GIT_NOGLOB_PATHSPECS GIT_ICASE_PATHSPECS GIT_LITERAL_PATHSPECS GIT_NOTES_REF GIT_INDEX_VERSION".split()
)
_HOOK_EVENTS = ("reference-transaction", "post-index-change", "pre-push", "post-checkout", "pre-auto-gc")
_FORCED = (
    "core.hooksPath=/dev/null",
    *(f"hook.{event}.enabled=false" for event in _HOOK_EVENTS),
    "core.fsmonitor=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "log.showSignature=false",
    "color.ui=false",
)


def decode(output: bytes) -> str:
    return os.fsdecode(output)


def without_credentials(text: str) -> str:
    """Return the text without each URL's user name, password and query, since any may be a token."""
    return re.sub(r"(?<=://)(?:\S*@)?([^\s?]*)\S*", r"\1", text)


def _described(args: tuple[str, ...]) -> str:
    """Return a command as the trace shows it: without our `-c` settings, which may hold a URL or a header."""
    return without_credentials(" ".join(("git", *args[:12])))[:200]


def nul_joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def line_joined(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\n" for item in items))


class Git(Struct, frozen=True):
    cwd: Path
    env: Mapping[str, str]
    settings: tuple[str, ...] = _FORCED
    held: tuple[int, ...] = ()

    @classmethod
    def at(cls, cwd: Path) -> "Git":
        """Return git with the user's config, and with nothing of the repository that a calling hook was in."""
        env = {name: value for name, value in os.environ.items() if name not in _LOCATING}
        # Grafts outlive GIT_NO_REPLACE_OBJECTS, and a graft file that exists draws a warning.
        env |= {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": "/dev/null/none", "GIT_OPTIONAL_LOCKS": "0"}
        return cls(cwd, env | {"LANGUAGE": "en", "GIT_ADVICE": "0"})

    @classmethod
    def private(cls, git_dir: Path, cwd: Path) -> "Git":
        """Return git for a git directory of ours. It ignores the user's config and attributes."""
        dropped = ("GIT_CONFIG", "GIT_LFS")
        env = {name: value for name, value in cls.at(cwd).env.items() if not name.startswith(dropped)}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
        git = cls(cwd, env | {"GIT_DIR": str(git_dir)})
        return git.configured(f"core.attributesFile={os.devnull}").as_stand_in()

    def as_stand_in(self) -> "Git":
        """Return git that commits as "git lot", for commits that are not the user's own."""
        return self.using(
            GIT_AUTHOR_NAME=STAND_IN_NAME,
            GIT_AUTHOR_EMAIL=STAND_IN_EMAIL,
            GIT_COMMITTER_NAME=STAND_IN_NAME,
            GIT_COMMITTER_EMAIL=STAND_IN_EMAIL,
        )

    def configured(self, *settings: str) -> "Git":
        return replace(self, settings=self.settings + settings)

    def using(self, **env: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(value) for name, value in env.items()}})

    def holding(self, lock: int) -> "Git":
        """Return git whose processes inherit the lock, so that if we are killed the next command waits for them."""
        return replace(self, held=(*self.held, lock))

    def start(self, *args: str, shielded: bool = False, quiet: bool = False) -> "subprocess.Popen[bytes]":
        """Start git. Ctrl-C does not reach a `shielded` command, so it finishes and leaves no lock file."""
        argv = ["git", *(word for setting in self.settings for word in ("-c", setting)), *args]
        try:
            return subprocess.Popen(
                argv,
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL if quiet else subprocess.PIPE,
                pass_fds=self.held,
                start_new_session=shielded,
            )
        except FileNotFoundError:
            if not self.cwd.exists():
                raise moved_or_deleted(self.cwd) from None
            hint = "install git 2.39 or later"
            raise LotError.of(Code.COMMAND_MISSING, "git is not on PATH", hint) from None

    def attempt(self, *args: str, input: bytes = b"", shielded: bool = False) -> "Reply":
        """Run git, and return its reply even if it fails."""
        with traced(_described(args)), self.start(*args, shielded=shielded) as process:
            try:
                output, errors = process.communicate(input)
            except BaseException:
                if not shielded:
                    process.terminate()
                raise
        return Reply(args[0], process.returncode, output, decode(errors).strip(), self.places())

    def places(self) -> tuple[Path, ...]:
        """Return the directories that git may write to."""
        git_dir = self.cwd / self.env.get("GIT_DIR", "")
        objects = Path(self.env.get("GIT_OBJECT_DIRECTORY", git_dir))
        index = Path(self.env.get("GIT_INDEX_FILE", git_dir / "index"))
        return objects, git_dir, index.parent, self.cwd

    def run(self, *args: str, input: bytes = b"", shielded: bool = False) -> bytes:
        return self.attempt(*args, input=input, shielded=shielded).checked()

    def text(self, *args: str, input: bytes = b"") -> str:
        return decode(self.run(*args, input=input)).removesuffix("\n")

    def lines(self, *args: str, input: bytes = b"") -> list[str]:
        return decode(self.run(*args, input=input)).split("\n")[:-1]

    def records(self, *args: str, input: bytes = b"") -> list[str]:
        """Run a command that was given `-z`, and return its records."""
        return decode(self.run(*args, input=input)).split("\0")[:-1]

    def write_tree(self) -> TreeId:
        return TreeId(self.text("write-tree"))

    def commit_tree(self, tree: TreeId, parent: CommitId | None, message: str) -> CommitId:
        return CommitId(self.text("commit-tree", tree, *(["-p", parent] if parent else []), "-m", message))

    def set_index_entries(self, entries: Mapping[str, Entry | None], *options: str) -> None:
        """Set paths in the index, or remove them where None. Removals go first, so a file can replace a directory."""
        rows = [f"0 {'0' * 40}\t{path}" for path, entry in entries.items() if entry is None]
        rows += [f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items() if entry]
        self.run("update-index", *options, "-z", "--index-info", input=nul_joined(rows))

    def answer(self, *args: str) -> str | None:
        """Run a command whose exit status 1 means no. Return its output, or None for no."""
        reply = self.attempt(*args)
        return None if reply.status == 1 else decode(reply.checked()).removesuffix("\n")


class Reply(Struct, frozen=True):
    command: str
    status: int
    output: bytes
    errors: str
    places: tuple[Path, ...]  # the directories that the command may have written to

    def checked(self) -> bytes:
        if self.status:
            raise self.failure()
        return self.output

    def failure(self) -> LotError:
        message = f"git {self.command} failed: {self.errors[-2000:] or f'exit status {self.status}'}"
        hint = "put right what git reports, then run the command again"
        return self.lack_of_space() or LotError.of(Code.GIT_FAILED, message, hint)

    def lack_of_space(self) -> LotError | None:
        """Return an error if git failed for lack of space. It seldom says where or why, so the disks are asked."""
        full = [place for place in self.places if is_full(place)] if self.status else []
        if not full and not (self.status and NO_SPACE.search(self.errors)):
            return None
        message = (
            f"git {self.command} has no space left in '{(full or self.places)[0]}': {self.errors[-2000:]}"
        )
        hint = "free some space (try: git lot gc --all), then run the command again"
        return LotError.of(Code.STORAGE, message, hint)


def create_git_dir(
    git_dir: Path, alternates: Iterable[Path], config: str = "", files: Mapping[str, bytes | None] = {}
) -> None:
    """Make a minimal repository that borrows objects. `git init` would cost a process and copy templates.

    `config` goes on from the `[core]` section. `files` are further files of the git directory; None is no file.
    """
    for directory in ("objects/info", "refs", "info"):
        (git_dir / directory).mkdir(parents=True, exist_ok=True)
    set_alternates(git_dir, alternates)
    for name, content in files.items():
        if content is not None:
            (git_dir / name).write_bytes(content)
    (git_dir / "config").write_bytes(os.fsencode(f"[core]\nrepositoryformatversion = 0\n{config}"))
    (git_dir / "HEAD").write_text("ref: refs/heads/main\n")


def set_alternates(git_dir: Path, object_dirs: Iterable[Path]) -> None:
    (git_dir / "objects/info/alternates").write_bytes(line_joined(map(str, object_dirs)))


def config_value(value: Path | str) -> str:
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
