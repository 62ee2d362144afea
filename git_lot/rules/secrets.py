"""Whether a file looks like a secret."""

import re

SECRET_BYTES = 16_000  # how much of a file is looked at; keys and settings files are small

_KEY_HEADERS = (
    rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: .*)*+[A-Za-z0-9+/]{40}",
    rb"PuTTY-User-Key-File-\d: ",
    rb"AGE-SECRET-KEY-1[A-Z0-9]{50}",
)
_KEY_STORES = (".p12", ".pfx", ".jks", ".keystore")
_ENV_FILE = r"\.env([._-].*)?|.*\.env"
_TEMPLATE = r"example|sample|template|tmpl|dist|defaults?|schema"
# A value that is there, and is not a reference to a variable or a blank to fill in.
_VALUE = rb"""[ \t]*["']?[^\s"'#$<]"""
_CREDENTIALS = {
    ".netrc": rb"\bpassword\s+\S",
    ".git-credentials": rb"://[^\s:@]*:[^\s@]+@",
    ".npmrc": rb"(?:_authToken|_auth|_password)[ \t]*=" + _VALUE,
    ".pypirc": rb"password[ \t]*[=:]" + _VALUE,
    "credentials": rb"aws_secret_access_key[ \t]*=" + _VALUE,
}


def kind_of_secret(path: str, content: bytes) -> str | None:
    """Return what kind of secret the file looks like, for a message. `content` is the start of the file."""
    name = path.rpartition("/")[2].lower()
    # Without its NULs and its byte-order mark, UTF-16 reads as the rest does.
    text = content.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")
    if b"KEY" in text.upper() and any(re.search(header, text) for header in _KEY_HEADERS):
        return "a private key"
    if name.endswith(_KEY_STORES) and content:
        return "a key store"
    if re.fullmatch(_ENV_FILE, name) and not re.search(_TEMPLATE, name):
        is_filled = re.search(rb"(?m)^[ \t]*(?:export[ \t]+)?[\w.-]+[ \t]*=" + _VALUE, text)
        return "a filled .env file" if is_filled else None
    if name in _CREDENTIALS and re.search(_CREDENTIALS[name], text):
        return "a file of credentials"
    return None
