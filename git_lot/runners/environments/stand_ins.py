"""Files that let cargo load a crate of which a gate's `inputs` show only the manifest."""

from collections.abc import Callable, Iterable

from git_lot.repo.repository import Repository
from git_lot.rules.limits import CONFIG_BYTES
from git_lot.rules.trees import FILE, Change, Entry
from git_lot.runners.manifests import join, lookup, parsed, words

# It must not parse, or a formatter that is run over the workspace would pass it.
_STAND_IN = b"{ // git lot: this crate is not among the inputs of the gate\n"
_TARGET_FOLDERS = {"bin": "src/bin", "test": "tests", "bench": "benches", "example": "examples"}


def stand_ins(
    repo: Repository, changes: Iterable[Change], sees: Callable[[str], bool]
) -> dict[str, Entry | None]:
    """Return the edits that replace the stand-ins of each changed manifest."""
    edits: dict[str, Entry | None] = {}
    for path, old, new in changes:
        folder, _, name = path.rpartition("/")
        if folder and name == "Cargo.toml" and sees(path) and not sees(f"{folder}/src/lib.rs"):
            for manifest, entry in (old, None), (new, Entry(FILE, repo.objects.write_blob(_STAND_IN))):
                targets = _targets(repo.objects.head(manifest.oid, CONFIG_BYTES), folder) if manifest else []
                edits |= {target: entry for target in targets if not sees(target)}
    return edits


def _targets(manifest: bytes, folder: str) -> list[str]:
    """Return the files without which cargo refuses to load a package's manifest."""
    table = parsed("Cargo.toml", manifest)
    default_run = words(lookup(table, ("package", "default-run")))
    paths = ["src/lib.rs", *(f"src/bin/{name}.rs" for name in default_run)]
    for key, place in _TARGET_FOLDERS.items():
        targets = table[key] if isinstance(table.get(key), list) else []
        paths += [f"{place}/{lookup(target, ('name',))}.rs" for target in targets]
    return [join(folder, path) for path in paths if ".." not in path] if "package" in table else []
