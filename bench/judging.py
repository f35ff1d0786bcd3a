"""What judging the body adds to a 1 MB model request."""

import json
import statistics
import sys
import time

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


def measure(world: World, rounds: int) -> None:
    world.origin(HOST)
    world.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-made-up-for-the-benchmark"
    body = conversation()
    sandboxes = [
        world.sandbox(None, "--credential", "anthropic", "--allow", rule) for rule in (HOST, "service:anthropic")
    ]
    wires = [sandbox.tls(HOST) for sandbox in sandboxes]
    times: list[list[float]] = [[], []]
    for _ in range(40 * rounds):
        for sandbox, wire, taken in zip(sandboxes, wires, times):
            fields = f"X-Api-Key: {sandbox.env['ANTHROPIC_API_KEY']}\nContent-Type: application/json"
            start = time.monotonic()
            if wire.ask(HOST, "/v1/messages", "POST", fields, body).status != 200:
                sys.exit("the model request was refused")
            taken.append(1000 * (time.monotonic() - start))
    plain, judged = (statistics.median(one) for one in times)
    print(f"A model request of {len(body) / 1e6:.2f} MB, median of {40 * rounds}")
    print(f"  under a host rule {plain:.1f} ms, under a service rule {judged:.1f} ms: {judged - plain:.1f} ms more")
