"""Runs a shell example of the README or docs/ as it is written, with stand-ins for the programs that it names."""

import re
import shutil
from pathlib import Path

from . import isolation
from .registries import Mirror
from .run import Run
from .world import World

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# `./dev` is what runs this test, and interop installs the package. It also has the engines.
EXAMPLES = {
    f"{page.stem}-{number}": text
    for page in PAGES
    for number, text in enumerate(re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL))
    if not text.startswith(("./dev", "podman", "outgate container"))
    and page.stem != "getting-started"  # That page is one test.
}
NEED_A_TAP = [name for name, text in EXAMPLES.items() if "tuntap" in text]  # /dev/net/tun may be root's alone.
ASK = """curl -fsS -H "X-Api-Key: $ANTHROPIC_API_KEY" -d {} https://api.anthropic.com/v1/messages"""
READ = "curl -fsS http://docs.python.org/3/"
PROGRAMS = {
    "bin/claude": ASK,
    "bin/opencode": ASK,
    "bin/codex": """curl -fsS -H "Authorization: Bearer $OPENAI_API_KEY" -d {} https://api.openai.com/v1/responses""",
    "bin/gemini": 'curl -fsS -H "X-Goog-Api-Key: $GEMINI_API_KEY" '
    "https://generativelanguage.googleapis.com/v1/models",
    "bin/npm": """[ $1 = config ] && echo https://mirror.test/repo/ || curl -fsS "$npm_config_registry"left""",
    "bin/docker": "[ $1 = inspect ] && exec cat pid; mkfifo made; unshare -n sh -c 'echo $$ >made; exec sleep 60' "
    ">/dev/null 2>&1 & cat made >pid",
    "bin/runsc": READ,
    "bin/qemu-system-x86_64": "ip link show tap0",
    "agent": f"""case $ANTHROPIC_API_KEY in sk-ant-api03-made-up | '') {READ} ;; *) {ASK} ;; esac""",
    "job": ASK,
}
BLANKS = {
    "API_TOKEN=…": "API_TOKEN=made-up",
    "--unshare-all …": "--unshare-all --dev-bind / /",
    "HASH": "$(tail -n 1 run.jsonl | tr -d '\\n' | sha256sum | cut -c -64)",
    " …": "",
    # It would follow the log for ever.
    "audit tail": "audit tail --no-follow",
}
SERVE = "outgate serve --control /run/outgate/control.sock --audit /var/log/outgate/audit.jsonl &\n"
UNTIL_SERVING = "until outgate session list >/dev/null 2>&1; do sleep 0.05; done\n"


def run_example(world: World, text: str) -> Run:
    hosts = ("docs.python.org", "api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
    origins = [world.origin(*hosts), (mirror := Mirror(world)).origin]
    (world.home / "app").mkdir(exist_ok=True)
    if "outgate init" not in text:
        world.write("outgate.yaml", "allow: []")
    world.env |= {"OPENAI_API_KEY": "sk-made-up", "GEMINI_API_KEY": "AIza-made-up"}
    mirror.npm("left", "1.0.0")
    for folder in ("/srv", "/var/log"):
        isolation.system("mount", "-n", "-t", "tmpfs", "world", folder)
    isolation.system("mkdir", "/srv/job", "/var/log/outgate", "/run/outgate")
    # The world's hosts have private addresses and a private CA.
    reach = f"""case $1 in run | serve) set -- "$1" {" ".join(world.reach)} "${{@:2}}" ;; esac
        [[ $1 = attach && $2 != --control ]] && set -- "$@" {" ".join(world.reach)}
        exec {world.outgate_path} "$@" """
    for name, script in {**PROGRAMS, "bin/outgate": reach}.items():
        world.write(name, f"#!/bin/bash\n{script}\n").chmod(0o755)
    world.env |= {"PATH": f"{world.home}/bin:{world.env['PATH']}", "ANTHROPIC_API_KEY": "sk-ant-api03-made-up"}
    shutil.copytree(ROOT / "examples", world.home / "examples")
    for name in ("agent.yaml", "next.yaml"):
        world.write(name, "allow: [GET docs.python.org/3/**]")
    if text.startswith("outgate audit"):
        world.outgate("run", *world.reach, "--policy", "agent.yaml", "--", "sh", "-c", READ)
    if "audit " in text.replace("--audit ", "") and ("run.jsonl" in text or "--format" in text):
        world.run(None, READ, "--policy", "agent.yaml", "--audit", "run.jsonl")
        shutil.copy(world.home / "run.jsonl", "/var/log/outgate")

    for blank, filled in BLANKS.items():
        text = text.replace(blank, filled)
    if "--session job" in text:
        text = f"{SERVE}{UNTIL_SERVING}outgate session create job --policy agent.yaml\n{text}"
    ending = "wait" if "bwrap" in text else "kill $(jobs -p) 2>/dev/null || true"
    run = world.execute(["bash", "-ec", f"trap '{ending}' EXIT\n{text}"])
    assert run.status == 0 and "outgate: refused" not in run.stderr, run.stderr
    runs = len(re.findall(r"outgate run |exec ./agent|runsc ", text))
    assert sum(len(origin.requests) for origin in origins) >= runs, run.stderr
    return run
