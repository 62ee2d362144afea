"""The variables in which a forge's token is kept. No gate gets them."""

from collections.abc import Mapping

# Each with the variable that names the forge which it is for.
GITHUB_TOKENS = {"GH_TOKEN": "GITHUB_SERVER_URL", "GITHUB_TOKEN": "GITHUB_SERVER_URL"}
ENTERPRISE_TOKENS = {"GH_ENTERPRISE_TOKEN": "GH_HOST", "GITHUB_ENTERPRISE_TOKEN": "GH_HOST"}
GITEA_TOKENS = {
    "GITEA_TOKEN": "GITEA_SERVER_URL",
    "GITEA_SERVER_TOKEN": "GITEA_SERVER_URL",
    "FORGEJO_TOKEN": "FORGEJO_SERVER_URL",
}
FORGE_TOKENS = GITHUB_TOKENS | ENTERPRISE_TOKENS | GITEA_TOKENS
_SHORTEST_TOKEN = 12  # A stand-in such as "x" is part of many values.


def token_holders(environment: Mapping[str, str]) -> set[str]:
    """Return the names of the variables above, and of any other whose value has one of their tokens in it."""
    values = (environment.get(name, "").strip() for name in FORGE_TOKENS)
    tokens = [value for value in values if len(value) >= _SHORTEST_TOKEN]
    copies = {name for name, value in environment.items() if any(token in value for token in tokens)}
    return copies | FORGE_TOKENS.keys()
