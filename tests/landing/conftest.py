import pytest
from landing.gitea import running_gitea
from landing.releasing import picky


@pytest.fixture
def base(project):
    """The first commit of a target whose gate fails on a file `bad`, or on `left` and `right` together."""
    return project.publish(picky())


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server
