"""The user's git config, which is read once."""

from collections.abc import Iterator

from git_lot.repo.git import Git


class Config:
    def __init__(self, git: Git) -> None:
        # Without our own `-c` settings, which are not the user's.
        records = Git(git.cwd, git.env, ()).records("config", "--list", "--show-scope", "-z")
        self._entries: list[tuple[str, str, str]] = []
        for scope, record in zip(records[::2], records[1::2], strict=True):
            key, has_value, value = record.partition("\n")
            self._entries.append((scope, key, value if has_value else "true"))
        self._last = {key: value for _, key, value in self._entries}

    def get(self, key: str) -> str | None:
        """Return the last value of `key`, whose section and name must be in lower case."""
        return self._last.get(key)

    def enabled(self, key: str) -> bool:
        return _truth(self._last.get(key, ""))

    def enabled_anywhere(self, key: str) -> bool:
        """Return True if any config file turns it on, even if a later one turns it off."""
        return any(_truth(value) for _, name, value in self._entries if name == key)

    def personal(self, key: str) -> str | None:
        """Return the value from global or system config, which work in a repository does not touch."""
        values = self.personal_list(key)
        return values[-1] if values else None

    def personal_list(self, key: str) -> tuple[str, ...]:
        """Return every value from global and system config. As in git, an empty one starts the list anew."""
        values: list[str] = []
        for scope, name, value in self._entries:
            if name == key and scope in ("global", "system"):
                values = [*values, value] if value else []
        return tuple(values)

    def below(self, *prefixes: str) -> Iterator[tuple[str, str]]:
        return ((key, value) for key, value in self._last.items() if key.startswith(prefixes))

    def subsections(self, section: str, name: str) -> list[str]:
        """Return each X for which `section.X.name` is set."""
        keys = (key[len(section) + 1 :] for key, _ in self.below(f"{section}."))
        return [key[: -len(name) - 1] for key in keys if key.endswith(f".{name}")]


def set_local(git: Git, key: str, value: str) -> None:
    git.run("config", "--local", "--replace-all", key, value)


def _truth(value: str) -> bool:
    return value.lower() not in ("", "0", "false", "no", "off")
