"""Go's build and test caches, and what its tests read."""

from typing import TYPE_CHECKING

from git_lot.rules.digests import digest
from git_lot.runners.go import test_logs
from git_lot.runners.launch import Launch
from git_lot.runners.manifests import nearest
from git_lot.runners.reads.files import Seen, Unobserved
from git_lot.runners.toolchain import RunEnd, RunStart, Toolchain

if TYPE_CHECKING:
    from git_lot.runners.go.cache import GoCache

_IMPORT_OF_C = r'^(import)?[[:space:](]*"C"([^,:]|$)'
_OWN_SOURCES = (":(top)*.go", ":(top,exclude,glob)**/vendor/**")


class Go(Toolchain):
    _cache: "GoCache | None" = None

    def prepare(self, start: RunStart, launch: Launch) -> None:
        self._start, self._cache, self._has_logs, self.inherited = start, None, False, None
        is_go = any(_is_in_module(start, directory) for directory in self.suite.directories(self.gate))
        if is_go and (flag := _cgo_flag(start)):
            launch.prepend("CGO_CPPFLAGS", flag, " ")
            self.hides_reads = True  # A cached package does not read what it includes.

    def observe_reads(self, start: RunStart, launch: Launch) -> None:
        if not _is_in_module(start, self.gate.cwd):
            return
        test_logs.keep_logs(launch)
        if self._is_plain_go_test() and not launch.env.get("GOFLAGS"):
            from git_lot.runners.go.cache import GoCache  # Gates of other languages need not load it.

            self._cache = GoCache(start, launch)
            self.inherited = self._cache.inputs

    def _is_plain_go_test(self) -> bool:
        """Return True if the gate is `go test` alone, and does not use `-p` to let packages share something."""
        argv, is_alone = self.gate.argv, not (self.gate.build or self.gate.prepare)
        has_p = any(word.partition("=")[0] in ("-p", "--p") for word in argv)
        return argv[:2] == ("go", "test") and self.suite.runners == ("go",) and is_alone and not has_p

    def add_reads(self, launch: Launch, programs: set[str], seen: Seen) -> None:
        if "go" not in programs:
            return
        if not _is_in_module(self._start, self.gate.cwd):
            raise Unobserved("it ran Go, and began outside a module")
        logged = set(test_logs.logged_paths(launch))
        seen.paths.update(path for _, path in logged)
        self._has_logs = True
        seen.files.update(test_logs.files_of_tree(launch, logged))
        sources = [path for path in self._start.checkout.read_files if path.endswith(".go")]
        seen.patterns.update(test_logs.SOURCES, test_logs.named_paths(sources, self._start.tree))

    def keep(self, end: RunEnd) -> None:
        if self._cache and self._has_logs:
            self._cache.keep(end)


def _is_in_module(start: RunStart, directory: str) -> bool:
    return nearest(start.tree, directory, "go.mod", "go.work") is not None


def _cgo_flag(start: RunStart) -> str:
    """Return a compiler flag that changes with all that C code may include; empty if the project has no cgo.

    Go's build cache does not see the files that cgo includes from outside a package's own folder.
    """
    git, tree = start.checkout.repo.git, start.tree_id
    if not git.answer("grep", "-lE", _IMPORT_OF_C, tree, "--", *_OWN_SOURCES):
        return ""
    entries = git.records("ls-tree", "-rz", "--full-tree", tree)
    includable = [entry for entry in entries if not entry.endswith((".go", ".md"))]
    return f"-DGIT_LOT_FILES={digest([includable, start.outside])[:16]}"


TOOLCHAIN = Go
