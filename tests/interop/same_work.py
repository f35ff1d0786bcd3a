"""Does a job outside the fence and again behind it, from the same home folder, as an ordinary user."""

import hashlib
import os
import re
import shutil

from servers import AS_TESTER, HEAVY, INSTALLED, add_tester, run
from world.run import AuditLog

# What a user of a private CA sets outside.
TRUST = "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS CARGO_HTTP_CAINFO"
TRUST += " AWS_CA_BUNDLE CONDA_SSL_VERIFY MAMBA_SSL_VERIFY"


def set_up(world):
    add_tester(world)
    world.env["PATH"] = f"{INSTALLED}/bin:{INSTALLED}/npm/node_modules/.bin:{world.env['PATH']}:{HEAVY}/bin"
    world.env |= dict.fromkeys(TRUST.split(), str(world.authority.certificate))
    (world.home / "app").mkdir(exist_ok=True)


def files_in(folder, varying):
    """`varying` matches the files that hold times, of which only the name counts."""
    found = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        if path.is_symlink():
            found[name] = os.readlink(path)
        elif path.is_file():
            is_varying = varying and re.search(varying, name)
            found[name] = "" if is_varying else (path.stat().st_mode, hashlib.sha256(path.read_bytes()).hexdigest())
    return found


def shell(script):
    return ["bash", "-ec", f"cd app\n{script}"]


def fenced(world, policy, script, *flags):
    """With the default log."""
    name = f"run-{len(list(world.home.glob('.local/state/outgate/*')))}"
    words = ["run", *world.reach, *flags, "--session", name, "--policy", world.write("policy.yaml", policy)]
    log = AuditLog(world.home / f".local/state/outgate/{name}.jsonl")
    done = world.execute([*AS_TESTER, world.outgate_path, *words, "--", *shell(script)], log)
    assert done.status == 0 and log.reasons == [], done.stdout + done.stderr
    assert log.select(type="outcome"), "it never used the network"
    return done


def same_work(world, policy, first, job, varying="", flags=()):
    """`first` installs the project in `app`, outside. Leaves what the fenced job made."""
    app, saved = world.home / "app", world.root / "saved"
    run(world, *AS_TESTER, *shell(first))
    before = files_in(app, varying)
    run(world, "cp", "-a", world.home, saved)
    run(world, *AS_TESTER, *shell(job))
    outside = files_in(app, varying)
    assert outside != before
    shutil.move(world.home, world.root / "outside")
    saved.rename(world.home)
    done = fenced(world, policy, job, *flags)
    inside = files_in(app, varying)
    assert inside == outside, [name for name in inside | outside if inside.get(name) != outside.get(name)]
    return done
