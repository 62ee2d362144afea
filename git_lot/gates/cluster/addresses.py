"""Which addresses code and variables may be sent to."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from git_lot.repo.git import without_credentials
from git_lot.rules.problems import Code, LotError


def cluster_failed(message: str, advice: str) -> LotError:
    return LotError.of(Code.CLUSTER_FAILED, message, f"{advice}; or run the gates here, with: --cluster=''")


def is_private(address: str) -> bool:
    """Return True if what is sent there is encrypted, or stays on this machine."""
    parts = urlsplit(address)
    try:
        is_loopback = parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = False
    return parts.scheme == "tls" or (parts.scheme == "tcp" and is_loopback)


def checked_address(text: str) -> str:
    """Return the scheduler's address in full. Raises unless it is plain and private."""
    address = text.strip().rstrip("/")
    address = address if "://" in address else f"tcp://{address}"
    try:
        parts = urlsplit(address)
        is_plain = parts.hostname and parts.port and address == f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        is_plain = False
    if not is_plain or "@" in address:
        message = f"'{without_credentials(address)}' is no scheduler's address"
        raise cluster_failed(message, "give it as tls://HOST:PORT, with nothing else")
    if not is_private(address):
        message = f"'{address}' is not on this machine's loopback, so it needs TLS"
        raise cluster_failed(message, f"start the cluster with certificates, and give tls://{parts.netloc}")
    return address
