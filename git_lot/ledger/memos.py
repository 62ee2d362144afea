"""The kinds of fact that the ledger remembers. Each is declared beside the code that uses it."""

from typing import Generic, TypeVar

from msgspec import Struct

from git_lot import __version__
from git_lot.rules.digests import digest

T = TypeVar("T")


class Memo(Struct, Generic[T], frozen=True):
    """One kind of fact. The ledger holds a value of it for each subject, which may be anything with a digest."""

    name: str
    kind: type[T]
    # Such a fact can't be worked out again, so its name, type and subject are a stored format.
    outlasts_release: bool = False

    def key(self, subject: object) -> str:
        return f"{self.name} {digest(subject if self.outlasts_release else [__version__, subject])}"
