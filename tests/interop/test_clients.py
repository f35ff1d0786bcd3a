"""Real clients against real servers, with no set-up: what the policy allows works, and a refusal says why."""

from dataclasses import dataclass
from typing import Callable

import pytest

import servers
from servers import PROGRAMS
from world.authority import Authority

NODE = f"{servers.INSTALLED}/bin/node {PROGRAMS}/fetch.mjs"
PYTHON = f"python3 {PROGRAMS}/fetch.py"
JAVA = f"java {PROGRAMS}/Fetch.java"
PAGE = "https://web.test/$WHICH/page.txt"
BUILD_GO = f"GO111MODULE=off GOFLAGS=-trimpath go build -o fetch {PROGRAMS}/fetch.go"

POLICY = """
    allow:
      - {host: web.test, paths: /ok/**, websocket: true}
      - {host: ["ok.test:22", "ok.test:5432"], tunnel: tcp}"""


@dataclass
class Client:
    command: str  # $WHICH is `ok` or `no`.
    refusal: str = "request_not_allowed"  # What the client itself shows when it is refused.
    server: Callable = servers.nginx
    build: str = "true"
    shows: str = "the content"


CLIENTS = {
    "curl, HTTP/1.1": Client(f"curl -sS --http1.1 {PAGE}"),
    "curl, HTTP/2": Client(f"curl -sS -w '%{{http_version}}' {PAGE}", shows="the content\n2"),
    "wget": Client(f"wget -O - {PAGE}"),
    "git": Client("git clone -q https://web.test/$WHICH/app.git $WHICH && cat $WHICH/file", server=servers.git),
    "Python urllib": Client(f"{PYTHON} urllib {PAGE}"),
    "Python requests": Client(f"{PYTHON} requests {PAGE}"),
    "Python httpx": Client(f"{PYTHON} httpx {PAGE}"),
    "Python httpx, HTTP/2": Client(f"{PYTHON} httpx-h2 {PAGE}"),
    "Python websockets": Client(f"{PYTHON} websockets wss://web.test/$WHICH/", "HTTP 403", servers.websocket),
    "Node fetch": Client(f"{NODE} fetch {PAGE}"),
    "Node http2": Client(f"{NODE} http2 {PAGE}"),
    "Node WebSocket": Client(f"{NODE} websocket wss://web.test/$WHICH/", "the WebSocket failed", servers.websocket),
    "Go": Client(f"./fetch {PAGE}", build=BUILD_GO, shows="HTTP/2.0\nthe content"),
    "Java": Client(f"{JAVA} {PAGE}", shows="HTTP_2 kept\nthe content"),
    "musl": Client("./fetch web.test /$WHICH/page.txt", build=f"musl-gcc -static -o fetch {PROGRAMS}/fetch.c"),
    "gRPC": Client(f"python3 {PROGRAMS}/rpc.py call web.test:443 $WHICH", "PERMISSION_DENIED", servers.grpc),
    "gRPC in the clear": Client(
        f"python3 {PROGRAMS}/rpc.py call web.test:80 $WHICH", "PERMISSION_DENIED", servers.grpc
    ),
    "Chromium": Client(f"{servers.CHROMIUM} {PAGE}"),
    "ssh": Client(
        "ssh -F none -i user -o UserKnownHostsFile=known tester@$WHICH.test echo the content",
        "Could not resolve hostname",
        servers.sshd,
    ),
    "psql": Client(
        'psql -Atc "select \'the content\'" "host=$WHICH.test user=tester dbname=postgres sslmode=require"',
        "could not translate host name",
        servers.postgresql,
    ),
}


@pytest.mark.parametrize("name", CLIENTS)
def test_one_allowed_and_one_refused(world, name):
    client = CLIENTS[name]
    arrived = client.server(world)
    servers.run(world, "sh", "-c", client.build)
    world.env["JAVA_TOOL_OPTIONS"] = "-Down.option=kept"

    refused = world.run(POLICY, f"WHICH=no; ({client.command}) 2>&1")
    assert client.refusal in refused.stdout and "the content" not in refused.stdout, refused.stdout
    assert "(request_not_allowed)" in refused.stderr or "refused the lookup of no.test" in refused.stderr
    assert arrived() == "" and world.resolver.questions == []

    allowed = world.run(POLICY, f"WHICH=ok; {client.command}")
    assert allowed.status == 0 and client.shows in allowed.stdout, allowed.stdout + allowed.stderr
    assert "/ok/" in arrived() and "/no/" not in arrived()
    # Chromium also calls home.
    assert name == "Chromium" or (" 0 refused" in allowed.stderr and "could not" not in allowed.stderr), allowed.stderr


FETCH_BOTH = {
    "curl": "curl -sS",
    "wget": "wget -qO -",
    "urllib": f"{PYTHON} urllib",
    "requests": f"{PYTHON} requests",
    "httpx": f"{PYTHON} httpx",
    "Node": f"{NODE} fetch",
    "Java": JAVA,
}


@pytest.mark.parametrize("tool", FETCH_BOTH)
@pytest.mark.parametrize("root_is_in", ["the system's bundle", "SSL_CERT_FILE"])
def test_one_process_trusts_an_intercepted_and_a_tunnelled_host(world, tool, root_is_in):
    public = Authority(world.root, "public")
    servers.nginx(world, "pkg.test")
    servers.nginx(world, "other.test", public)
    if root_is_in == "SSL_CERT_FILE":
        world.env["SSL_CERT_FILE"] = str(public.certificate)
    else:
        servers.isolation.cover("/etc/ssl/certs/ca-certificates.crt", public.certificate.read_text())
    run = world.run(
        "allow: [pkg.test, {host: 'other.test:443', tunnel: tls}]",
        f"{FETCH_BOTH[tool]} https://pkg.test/ok/page.txt https://other.test/ok/page.txt",
    )
    assert run.stdout.count("the content") == 2, run.stderr
    assert [len(run.log.crossings(kind)) for kind in ("http", "tunnel")] == [1, 1]


def test_a_jdk_that_is_unpacked_after_the_session_starts(world):
    """It has a trust store of its own, which knows nothing of the system's."""
    servers.nginx(world, "maven.test")
    run = world.run(
        "allow: [maven.test]",
        f"""
        jlink --add-modules java.net.http,jdk.compiler,jdk.crypto.ec,jdk.zipfs --output jdk >/dev/null
        rm -f jdk/lib/security/cacerts
        jdk/bin/{JAVA} https://maven.test/ok/page.txt""",
    )
    assert "the content" in run.stdout, run.stderr
