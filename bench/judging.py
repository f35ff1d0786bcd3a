"""What judging the body adds to a 1 MB model request."""

import json
import sys
import time
from pathlib import Path
from typing import Callable, Sequence

from table import compare, ratio
from world import World

HOST = "api.anthropic.com"


def conversation() -> bytes:
    """An agent's: many turns of code, with the escapes that brings."""
    code = 'if (name == "a\\tb") {\n  return items[0];\n}\n' * 20
    messages = []
    for number in range(860):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Read", "input": {"path": f"/src/{number}.c"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": [{"type": "text", "text": code[:790]}]}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    return json.dumps({"model": "stand-in", "max_tokens": 1, "messages": messages}, separators=(",", ":")).encode()


def adder(world: World, body: bytes) -> Callable[[], float]:
    """Gives what takes the milliseconds under a `service` rule, less those under a host rule."""

    def timer(rule: str) -> Callable[[], float]:
        sandbox = world.sandbox(None, "--credential", "anthropic", "--allow", rule)
        wire = sandbox.tls(HOST)
        fields = f"X-Api-Key: {sandbox.env['ANTHROPIC_API_KEY']}\nContent-Type: application/json"

        def milliseconds() -> float:
            start = time.monotonic()
            if wire.ask(HOST, "/v1/messages", "POST", fields, body).status != 200:
                sys.exit("the model request was refused")
            return 1000 * (time.monotonic() - start)

        return milliseconds

    plain, judged = timer(HOST), timer("service:anthropic")
    return lambda: judged() - plain()


def measure(world: World, rounds: int, others: Sequence[Path]) -> None:
    world.origin(HOST)
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-made-up-for-the-benchmark"
    body = conversation()
    trials = {"Outgate": adder(world, body)}
    for other in others:
        world.outgate_path = str(other.resolve())
        trials[other.name] = adder(world, body)
    times = compare(f"Milliseconds added to a model request of {len(body) / 1e6:.2f} MB", 40 * rounds, trials)
    for other in others:
        ratio(times, "Outgate", [other.name])
