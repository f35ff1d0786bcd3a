import pytest

from world import World, isolate

isolate()


@pytest.fixture
def world():
    with World() as made:
        yield made
