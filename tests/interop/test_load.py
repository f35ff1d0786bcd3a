"""Many streams at once, to real origins."""

import pytest

import servers

ORIGINS = {
    # It ends each connection with a GOAWAY after 500 requests, while others are on their way.
    "nginx": lambda world: servers.nginx(world, extra="keepalive_requests 500;"),
    "nghttpd": lambda world: servers.nghttpd(world, "web.test"),
}


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("options", ["-m 50", "--h1"])
def test_h2load_finishes_with_no_failure(world, origin, options):
    arrived = ORIGINS[origin](world)
    run = world.run("allow: [GET web.test/ok/**]", f"h2load -n 10000 -c 10 {options} https://web.test/ok/page.txt")
    assert "10000 succeeded, 0 failed, 0 errored" in run.stdout and "10000 2xx" in run.stdout, run.stdout + run.stderr
    assert len(run.log.crossings()) == len(run.log.select(result="complete")) == 10000
    assert arrived is None or len(arrived().splitlines()) == 10000


@pytest.mark.parametrize("limit", ["keepalive_requests 10", "http2_max_concurrent_streams 1"])
def test_an_origin_with_modest_limits_loses_no_request(world, limit):
    arrived = servers.nginx(world, extra=f"{limit};")
    run = world.run("allow: [GET web.test/ok/**]", "h2load -n 2000 -c 200 --h1 https://web.test/ok/page.txt")
    assert "2000 2xx" in run.stdout and len(arrived().splitlines()) == 2000, run.stdout + run.stderr


def test_many_streams_to_an_origin_without_http2(world):
    servers.nginx(world)
    run = world.run("allow: [GET web.test/ok/**]", "h2load -n 10000 -c 10 -m 50 http://web.test/ok/page.txt")
    assert "10000 succeeded, 0 failed, 0 errored" in run.stdout and "10000 2xx" in run.stdout, run.stdout + run.stderr
