"""How the library tells what it is doing. It never prints; this base class stays silent."""

from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def failure(self, heading: str, detail: str, hint: str) -> None:
        """A test has failed, and its gate runs on."""

    def state(self, activity: str, text: str) -> None:
        """How far the activity of that name has come."""

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        """Work that may take long. Several may be under way at once, in different threads."""
        yield
