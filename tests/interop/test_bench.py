"""The benchmark still runs, and every contestant still gives right replies. No figure is judged."""

import sys
from pathlib import Path
from xml.etree import ElementTree

from servers import INSTALLED

ROOT = Path(__file__).parents[2]


def test_a_brief_pass(world):
    settings = [
        f"PATH={INSTALLED}/bin:{world.env['PATH']}",
        f"PYTHONPATH={ROOT}/tests",
        f"OUTGATE_BINARY={world.outgate_path}",
    ]
    for part, shows in (
        (["proxies", "interceptors"], ["HAProxy", "TCP tunnel", "mitmproxy"]),
        (["policies", "dns", "start", "memory"], ["/ 10 rules", "/ dnsmasq", "/ bubblewrap", "idle TLS"]),
        (["install", "sessions"], ["npm install", "cycles"]),
        (["soak"], ["intact and closed"]),
        (["judging", "report", "--against", world.outgate_path], ["model request", "records", "/ outgate"]),
    ):
        run = world.execute(
            ["env", *settings, sys.executable, "-B", ROOT / "bench/bench.py", "--brief", "--chart=a.svg", *part]
        )
        assert run.status == 0 and all(words in run.stdout for words in shows), run.stdout + run.stderr
    assert "dnsmasq" in "".join(ElementTree.parse(world.home / "a.svg").getroot().itertext())
