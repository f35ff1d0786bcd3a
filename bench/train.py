"""The work that `./dev package` optimises for: a mix of what agents do, with none of the benchmark's programs."""

import json
import os
import random
import sys

import judging
import reporting
from world import Request, World, isolate, logs
from world.sandbox import Sandbox

POLICY = """
credentials: {api: {hosts: [api.test, h2.test], env: KEY}, anthropic: {provider: anthropic}}
allow:
  - {host: [api.test, h2.test], methods: [GET, POST], paths: /v1/**}
  - GET *.docs.test
  - service: anthropic
  - {host: "raw.test:443", tunnel: tcp}
"""
USUAL_FIELDS = "User-Agent: trainer/1.0\nAccept: */*\nAccept-Encoding: gzip, br\nAccept-Language: en"
BULK = os.urandom(8 << 20)
SCRIPT = """
    key="Authorization: Bearer $KEY"
    for version in --http1.1 --http2; do
      curl -f $version -Z --no-progress-meter -H "$key" "https://{api,h2}.test/v1/items/[1-1500]" >/dev/null || exit
      curl -fs $version -H "$key" --data-binary @upload https://api.test/v1/{upload,bulk} >/dev/null || exit
    done
    curl -fs -H 'Connection: close' --http1.1 "https://www.docs.test/page?n=[1-150]" >/dev/null || exit
    curl -fs --http1.1 https://raw.test/v1/bulk >/dev/null || exit
    curl -s -H 'X-Api-Key: stranger' "https://api.test/{v1,no}/[1-20]" https://unlisted.test/ >/dev/null
    dig +short host{1..200}.docs.test no{1..20}.test >/dev/null
"""


def answer(request: Request) -> None:
    request.read_body()
    request.body = b""
    request.reply(BULK if request.target == "/v1/bulk" else json.dumps({"text": "x" * random.randrange(4000)}).encode())


def converse(sandbox: Sandbox, host: str, fields: str, bodies: list[bytes]) -> None:
    with sandbox.tls(host) as wire:
        for body in bodies:
            if wire.ask(host, "/v1/messages", "POST" if body else "GET", fields, body).status != 200:
                sys.exit(f"a request to {host} failed")


def session(world: World, policy: str) -> None:
    sandbox = world.sandbox(policy)
    if said := sandbox.shell("bash script || echo failed"):
        sys.exit(f"the training's requests went wrong: {said}")
    model = f"X-Api-Key: {sandbox.env['ANTHROPIC_API_KEY']}\nContent-Type: application/json"
    converse(sandbox, judging.HOST, model, [judging.conversation()] * 5)
    own = f"Authorization: Bearer {sandbox.env['KEY']}\n{USUAL_FIELDS}"
    converse(sandbox, "api.test", own, [b"", b"", b'{"query": "status"}'] * 200)
    sandbox.end()


def main() -> None:
    isolate()
    with World() as world:
        world.origin("api.test", "www.docs.test", "raw.test", judging.HOST, handler=answer)
        world.http2_origin("h2.test")
        world.env |= {"KEY": "made-up-key-for-training", "ANTHROPIC_API_KEY": "sk-ant-api03-made-up-for-training"}
        world.env["CURL_CA_BUNDLE"] = str(world.authority.certificate)
        world.write("script", SCRIPT)
        (world.home / "upload").write_bytes(BULK)
        for scan in ("", "", "scan: {secrets: report}", "scan: {secrets: refuse}"):
            session(world, POLICY + scan)
        world.write("long.jsonl", "".join(logs.chained(reporting.records(5000))))
        if world.outgate("audit", "report", "long.jsonl").status != 0:
            sys.exit("the training's report failed")


if __name__ == "__main__":
    main()
