"""The test world: a network namespace with no route out, in which every server records what reaches it.

The end-to-end tests, the demo and the benchmark all run in it.
"""

from .isolation import isolate
from .origin import Origin, Request
from .run import Run
from .sandbox import Sandbox
from .world import World

__all__ = ["Origin", "Request", "Run", "Sandbox", "World", "isolate"]
