import pytest

from git_lot.rules.secrets import kind_of_secret

# In pieces, so that no scanner takes this file for a key.
KEY = "-----BEGIN OPENSSH PRIVATE" + " KEY-----\n" + "A" * 64 + "\n"


@pytest.mark.parametrize(
    "path, content, kind",
    [
        ("deploy", KEY.encode(), "a private key"),
        ("a/key.pem", KEY.replace("OPENSSH ", "").replace("\n", "\r\n").encode(), "a private key"),
        ("account.json", b'{"key": "%s"}' % KEY.replace("\n", "\\n").encode(), "a private key"),
        ("old.pem", KEY.replace("-\n", "-\nProc-Type: 4,ENCRYPTED\n\n").encode(), "a private key"),
        ("store.p12", b"\x30\x82", "a key store"),
        (".env", b"# ours\nexport TOKEN='x'\n", "a filled .env file"),
        ("app/.env.local", "TOKEN=x\r\n".encode("utf-8-sig"), "a filled .env file"),
        ("prod.env", "TOKEN = x".encode("utf-16"), "a filled .env file"),
        (".npmrc", b"//registry.example/:_authToken=abc\n", "a file of credentials"),
        (".env", b'TOKEN=\nOTHER=""\n# OLD=1\nHOST=<your host>\n', None),
        (".env.example", b"TOKEN=changeme\n", None),
        (".npmrc", b"//registry.example/:_authToken=${TOKEN}\n", None),
        ("pem.py", b'HEAD = "%s"\n' % KEY.partition("\n")[0].encode(), None),
        ("deploy.pub", b"ssh-ed25519 " + b"A" * 64, None),
        ("environment.py", b"TOKEN = 1\n", None),
    ],
)
def test_what_looks_like_a_secret(path, content, kind):
    assert kind_of_secret(path, content) == kind
