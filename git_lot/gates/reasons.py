"""Puts into words what differs between a job and a stored run."""

from collections.abc import Mapping, Sequence

from git_lot.rules.digests import digest


def by_name(values: Mapping[str, object]) -> str:
    """Return a part of a run's key from which `changed_parts` can tell the names whose values differ."""
    return "".join(f"{name} {digest(value)[:32]}\n" for name, value in sorted(values.items()))


def changed_parts(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    """Name the parts of the key that differ, other than the tree. Empty if none does."""
    if old.get("cluster") != new.get("cluster"):
        return "it last ran elsewhere"
    parts = [part for part, value in new.items() if part != "tree" and old.get(part) != value]
    named = [part for part in parts if new[part].endswith("\n") and old.get(part, "").endswith("\n")]
    lines = {line for part in named for line in set(old[part].splitlines()) ^ set(new[part].splitlines())}
    names = sorted({line.rpartition(" ")[0] for line in lines})
    return f"the {', '.join(parts)} changed{_first_of(names)}" if parts else ""


def changed_files(paths: Sequence[str], why_unobserved: str) -> str:
    because = f"; any file counts, since {why_unobserved}" if why_unobserved else ""
    return f"the tree changed{_first_of(paths)}{because}"


def _first_of(names: Sequence[str]) -> str:
    if not names:
        return ""
    return f": {names[0]} and {len(names) - 1} more" if names[1:] else f": {names[0]}"
