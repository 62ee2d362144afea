"""The ids of git objects, each kind with a type of its own so that one can't be passed for another."""

from typing import NewType

CommitId = NewType("CommitId", str)
TreeId = NewType("TreeId", str)
BlobId = NewType("BlobId", str)
