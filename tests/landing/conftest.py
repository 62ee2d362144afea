import pytest
from landing.gitea import running_gitea
from landing.releasing import picky
from landing.stand_in import TOKEN, stand_in


@pytest.fixture
def base(project):
    """The first commit of a target whose gate fails on a file `bad`, or on `left` and `right` together."""
    return project.publish(picky())


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture
def server(monkeypatch):
    with stand_in() as server:
        monkeypatch.setenv("GH_HOST", f"127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", TOKEN)
        yield server
