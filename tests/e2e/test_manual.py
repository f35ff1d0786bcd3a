"""Every shell example in the README and docs/ works. Those that need a tap are in tests/interop."""

import pytest

from world.manual import EXAMPLES, NEED_A_TAP, run_example


@pytest.mark.parametrize("name", [name for name in EXAMPLES if name not in NEED_A_TAP])
def test_an_example(world, name):
    run_example(world, EXAMPLES[name])
