"""Coverage thresholds in a runner's own config. They stay binding, as those in a coverage tool's config do."""

import re

from git_lot.rules.protection import ProtectedPart, Protection

# Jest's key or Vitest's, with its object.
_THRESHOLD = r"""\b(?:coverageThreshold|thresholds)["']?\s*:\s*\{(?:[^{}]|\{[^{}]*\})*+\}"""
_NUMBER = r"-?\d+(?:\.\d+)?"


def _is_as_strict(old: str, new: str) -> bool:
    if re.sub(_NUMBER, "0", old) != re.sub(_NUMBER, "0", new):
        return not old
    pairs = zip(re.findall(_NUMBER, old), re.findall(_NUMBER, new), strict=True)
    return all(float(before) <= float(after) for before, after in pairs)


def _thresholds_in(config: ProtectedPart) -> ProtectedPart:
    """Return a part that puts the config back only if a threshold was lowered or removed."""

    def split(data: bytes) -> tuple[str, object]:
        settings, rest = config.split(data)
        return " ".join(re.findall(_THRESHOLD, str(settings))), rest

    def restore(base: bytes, candidate: bytes) -> bytes:
        if _is_as_strict(split(base)[0], split(candidate)[0]):
            return candidate
        return config.restore(base, candidate)

    return ProtectedPart(config.patterns, split, restore)


def remembered_thresholds(protection: Protection) -> Protection:
    """Return the protection of the thresholds that stand in this harness."""
    files = ProtectedPart(
        protection.harness, lambda data: (data.decode(errors="replace"), None), lambda base, candidate: base
    )
    parts = (_thresholds_in(config) for config in (files, *protection.partial))
    return Protection(partial=tuple(parts), is_remembered=True)
