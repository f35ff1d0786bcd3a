"""The benchmark still runs, and every contestant still gives right replies. No figure is judged."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from servers import INSTALLED

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "parts, shows",
    [
        ("proxies", ["HAProxy", "TCP tunnel"]),
        ("policies dns start memory", ["/ 10 rules", "/ dnsmasq", "/ bubblewrap", "idle TLS"]),
        ("install sessions", ["npm install", "cycles"]),
        ("soak", ["intact and closed"]),
        ("judging report --against BINARY", ["model request", "records", "/ outgate"]),
        pytest.param("interceptors", ["mitmproxy"], marks=pytest.mark.heavy),
        pytest.param("auditing", ["refuse / plain", "signed / plain", "128 clients"], marks=pytest.mark.heavy),
    ],
)
def test_a_brief_pass(world, parts, shows):
    settings = [
        f"PATH={INSTALLED}/bin:{world.env['PATH']}",
        f"PYTHONPATH={ROOT}/tests",
        f"OUTGATE_BINARY={world.outgate_path}",
    ]
    words = parts.replace("BINARY", str(world.outgate_path)).split()
    run = world.execute(
        ["env", *settings, sys.executable, "-B", ROOT / "bench/bench.py", "--brief", "--chart=a.svg", *words]
    )
    assert run.status == 0 and all(text in run.stdout for text in shows), run.stdout + run.stderr
    if "dns" in words:
        assert "dnsmasq" in "".join(ElementTree.parse(world.home / "a.svg").getroot().itertext())
