"""Which addresses are taken. Nothing here connects to one."""

import pytest

from git_lot.gates.cluster.addresses import checked_address
from git_lot.rules.problems import Code, LotError


@pytest.mark.needs("openssl")
@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("127.0.0.1:8786", "tcp://127.0.0.1:8786"),
        ("tcp://localhost:8786/", "tcp://localhost:8786"),
        ("tcp://[::1]:8786", "tcp://[::1]:8786"),
        ("tls://ci.example.invalid:8786\r", "tls://ci.example.invalid:8786"),
    ],
)
def test_loopback_and_tls_are_taken(text, address):
    assert checked_address(text) == address


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ci.example.invalid:8786", "needs TLS"),
        ("tcp://192.0.2.1:8786", "needs TLS"),
        ("tcp://127.0.0.1.example.invalid:8786", "needs TLS"),
        ("ws://127.0.0.1:8786", "needs TLS"),
        ("tcp://example.invalid:secret@127.0.0.1:8786", "no scheduler's address"),
        ("tcp://127.0.0.1:1/example.invalid:8786", "no scheduler's address"),
        ("tcp://127.0.0.1", "no scheduler's address"),
        ("tcp://127.0.0.1:port", "no scheduler's address"),
        ("tcp://[::1", "no scheduler's address"),
    ],
)
def test_any_other_is_refused(text, words):
    with pytest.raises(LotError, match=words) as caught:
        checked_address(text)
    assert caught.value.code is Code.CLUSTER_FAILED
    assert "secret" not in str(caught.value)
