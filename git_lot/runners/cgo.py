"""Making Go's build cache see the files that cgo includes from outside a package's own folder."""

from git_lot.repo.repository import Repository
from git_lot.rules.digests import digest
from git_lot.rules.ids import TreeId
from git_lot.runners.manifests import nearest

_IMPORT_OF_C = r'^(import)?[[:space:](]*"C"([^,:]|$)'
_OWN_SOURCES = (":(top)*.go", ":(top,exclude,glob)**/vendor/**")


def cache_flag(repo: Repository, tree: TreeId, directories: list[str], outside: dict[str, str]) -> str:
    """Return a compiler flag that changes with all that C code may include; empty if the project has no cgo."""
    is_go = any(nearest(repo.objects.tree(tree), at, "go.mod", "go.work") is not None for at in directories)
    if not is_go or not repo.git.answer("grep", "-lE", _IMPORT_OF_C, tree, "--", *_OWN_SOURCES):
        return ""
    entries = repo.git.records("ls-tree", "-rz", "--full-tree", tree)
    includable = [entry for entry in entries if not entry.endswith((".go", ".md"))]
    return f"-DGIT_LOT_FILES={digest([includable, outside])[:16]}"
