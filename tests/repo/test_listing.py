from hypothesis import given, settings
from hypothesis import strategies as st

from git_lot.repo.listing import Listing

ENTRIES = st.dictionaries(st.text("ab/", min_size=1, max_size=3), st.sampled_from("01"))


def listing(entries):
    return Listing(b"\0" + "".join(f"H 100644 {entries[p] * 40} 0\t{p}\0" for p in sorted(entries)).encode())


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(ENTRIES, ENTRIES, ENTRIES)
def test_the_paths_that_differ(shared, one, other):
    one, other = shared | one, shared | other
    assert listing(one).paths_unlike(listing(other)) == {path for path, _ in one.items() ^ other.items()}
