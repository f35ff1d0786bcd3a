"""Every file name in the indexes that this machine's apt and micromamba have downloaded fits its grammar."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from world.logs import chained, request


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def debians():
    return re.findall(r"^Filename: (.*)$", output("apt-cache", "dumpavail"), re.MULTILINE)


def conda_forges():
    folders = json.loads(output("micromamba", "info", "--json"))["package cache"]
    for path in (path for folder in folders for path in Path(folder).glob("cache/*.json")):
        index = json.loads(path.read_bytes())
        for name, record in (index.get("packages", {}) | index.get("packages.conda", {})).items():
            yield f"{record['subdir']}/{name}"


@pytest.mark.parametrize("kind, names", [("apt", debians), ("conda", conda_forges)])
def test_no_real_name_is_refused(world, kind, names):
    paths = sorted(set(names()))
    assert len(paths) > 10_000
    records = (one for n, path in enumerate([*paths, "made/up.txt"], 1) for one in request(n, "m.test", f"/r/{path}"))
    with (world.home / "all.jsonl").open("w") as log:
        log.writelines(chained(records))
    policy = world.write("policy.yaml", f"allow: [{{packages: {kind}, registry: 'https://m.test/r/'}}]")
    done = world.outgate("audit", "replay", "all.jsonl", "--policy", policy)
    print(kind, len(paths))
    assert f"1 verdict would change, {len(paths):,} would not" in done.stdout and "made/up.txt" in done.stdout
