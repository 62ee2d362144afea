"""How the library tells what it is doing. It never prints; this base class stays silent."""

from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    def note(self, text: str) -> None:
        """Tell the user something that they should know now."""

    def failure(self, what: str, detail: str) -> None:
        """Tell that a test or a gate has failed, while others run on. The verdict will say the rest."""

    def state(self, activity: str, text: str) -> None:
        """Tell how far the activity of that name has come."""

    @contextmanager
    def activity(self, text: str) -> Iterator[None]:
        """Wrap work that may take long. Several may be under way at once, in different threads."""
        yield
