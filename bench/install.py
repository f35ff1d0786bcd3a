"""How much longer a 200-package `npm install` takes behind a `packages` rule."""

import json
import shutil
import statistics
import sys
import time
from pathlib import Path

from world import World
from world.nginx import certificate_lines, start_nginx
from world.registries import Mirror

PACKAGES = 200


def serve(world: World) -> str:
    """nginx, so that a slow registry hides nothing."""
    mirror = Mirror(world, "unused.test", "/")
    mirror.url = "https://npm.test/"
    for number in range(PACKAGES):
        needs = {f"p{child}": "^1" for child in range(4 * number + 1, min(4 * number + 5, PACKAGES))}
        for minor in range(10):
            mirror.npm(f"p{number}", f"1.{minor}.0", needs)
    for path, (data, kind) in mirror.files.items():
        world.write(f"site{path}{'.json' if 'json' in kind else ''}", "").write_bytes(data)
    address = world.host("npm.test")
    start_nginx(
        world,
        f"""access_log off; types {{ application/json json; }}
        server {{ listen {address}:443 ssl; {certificate_lines(world, "npm.test")}
                  root {world.home}/site; location / {{ try_files $uri.json $uri =404; }} }}""",
        address,
    )
    return mirror.url


def measure(world: World, rounds: int) -> None:
    npm = shutil.which("npm") or sys.exit("bench: this part needs npm")
    world.env["PATH"] += f":{Path(npm).parent}"
    registry = serve(world)
    policy = f"allow: [{{packages: npm, registry: '{registry}'}}]"
    script = f"cd app && npm install --no-audit --no-fund --no-update-notifier --cache cache --registry {registry}"
    roots = Path("/etc/ssl/certs/ca-certificates.crt").read_text()  # As many as the sandbox has to read.
    bundle = world.write("bundle.pem", roots + world.authority.certificate.read_text())
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for turn in range(2 * rounds + 2):
        fenced = turn % 2 == 1
        shutil.rmtree(world.home / "app", ignore_errors=True)
        world.write("app/package.json", json.dumps({"dependencies": {"p0": "^1"}}))
        start = time.monotonic()
        direct = ["env", f"npm_config_cafile={bundle}", "bash", "-c", script]
        run = world.run(policy, script) if fenced else world.execute(direct)
        seconds[fenced] += [time.monotonic() - start] if turn >= 2 else []
        if f"added {PACKAGES} packages" not in run.stdout:
            sys.exit(f"npm failed:\n{run.stdout}{run.stderr}")
    without, behind = statistics.median(seconds[False]), statistics.median(seconds[True])
    print(f"npm install of {PACKAGES} packages, cold cache, median of {rounds} rounds")
    print(f"  without Outgate {without:.2f} s, behind it {behind:.2f} s: {behind / without:.2f}")
