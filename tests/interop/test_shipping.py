"""deploy/syslog-ng.conf, with the real syslog-ng and OpenTelemetry's own parser."""

import json
import signal
from pathlib import Path

import servers
from servers import INSTALLED
from world.daemon import Daemon
from world.run import eventually

RECIPE = Path(__file__).parents[2] / "deploy/syslog-ng.conf"
PARSE = """
import sys
from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
for line in open("received"):
    for record in json_format.Parse(line, ExportLogsServiceRequest()).resource_logs[0].scope_logs[0].log_records:
        print(record.body.string_value)"""


def test_every_record_arrives_whole_through_a_rotation_and_an_outage(world):
    taken, is_down = [], False

    def collect(request):
        body = request.read_body()
        if is_down:
            return request.reply(b"{}", "503 Service Unavailable")
        taken.append(body)
        request.reply(b"{}")

    def shipped():
        return sum(len(json.loads(body)["resourceLogs"][0]["scopeLogs"][0]["logRecords"]) for body in taken)

    collector = world.origin("otel.test", handler=collect)
    world.origin("api.test")
    servers.run(world, "sh", "-c", "openssl genpkey -algorithm ed25519 | tee key | openssl pkey -pubout > key.pub")
    daemon = Daemon(world, "--audit-key", "key")
    sandbox = daemon.sandbox("s", "allow: [GET api.test]")
    recipe = RECIPE.read_text().replace("/var/log/outgate/audit.jsonl", str(sandbox.log.path))
    world.write("conf", recipe.replace("https://otel.corp.example:4318", f"http://{collector.address}"))
    root, state = INSTALLED / "syslog-ng/usr", world.home
    world.spawn(
        ["env", f"LD_LIBRARY_PATH={root}/lib/syslog-ng", root / "sbin/syslog-ng", "-F", "--no-caps", "-f", "conf"]
        + [f"--module-path={root}/lib/syslog-ng/3.38", "-R", state / "seen", "-p", state / "pid", "-c", state / "ctl"]
    )
    sandbox.ask("api.test", '/quote"and\\slash')
    eventually(taken.__len__)
    is_down, before = True, len(collector.requests)
    sandbox.ask("api.test", "/before")
    old = sandbox.log.path.rename(world.logs / "s.jsonl.1")
    sandbox.ask("api.test", "/between")
    daemon.process.send_signal(signal.SIGHUP)
    eventually(sandbox.log.path.exists)
    sandbox.ask("api.test", "/after", "PUT")
    eventually(lambda: len(collector.requests) > before)
    is_down = False
    daemon.must("DELETE", "s")
    lines = (old.read_text() + sandbox.log.path.read_text()).splitlines()
    eventually(lambda: shipped() >= len(lines), 60)

    (world.home / "received").write_bytes(b"\n".join(taken))
    arrived = servers.run(world, INSTALLED / "bin/python3", "-c", PARSE).splitlines()
    assert sorted(arrived, key=lambda line: json.loads(line)["seq"]) == lines
    assert world.outgate("audit", "verify", "--key", "key.pub", old, sandbox.log.path).status == 0
