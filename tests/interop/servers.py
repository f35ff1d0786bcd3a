"""Real servers in the world. Each function starts one, and gives a way to read what reached it."""

import glob
import shutil
from pathlib import Path

from world import isolation
from world.git import GitServer
from world.nginx import certificate_lines, start_nginx
from world.run import eventually

PROGRAMS = Path(__file__).parent / "programs"
INSTALLED = Path(__file__).parents[2] / "build/programs"  # By `./dev interop`.
HEAVY = INSTALLED.with_name("heavy")  # By `./dev interop --all`.
SYSTEMS = INSTALLED.with_name("systems")  # By that too.
# PostgreSQL refuses to run as root, and sshd and Squid would try to become users that the world does not have.
AS_TESTER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
# It will not start as root with its own sandbox on, so it runs as an ordinary user.
CHROMIUM = (
    " ".join(AS_TESTER) + " chromium --headless --disable-gpu --no-first-run --disable-component-update "
    "--disable-background-networking --disable-sync --user-data-dir=profile --dump-dom"
)


def run(world, *command):
    done = world.execute(command)
    assert done.status == 0, done.stdout + done.stderr
    return done.stdout


def add_tester(world):
    isolation.cover("/etc/passwd", f"root:x:0:0::{world.home}:/bin/sh\ntester:x:1000:1000::{world.home}:/bin/sh\n")
    isolation.cover("/etc/shadow", "")
    isolation.system("mount", "-n", "-t", "tmpfs", "world", "/dev/shm")


def site(world):
    for folder in ("ok", "no"):
        world.write(f"site/{folder}/page.txt", "the content\n")
    return world.home / "site"


def nginx(world, name="web.test", authority=None, extra=""):
    """HTTP/1.1 and HTTP/2."""
    address, log = world.host(name), world.logs / f"{name}.log"
    certificate = certificate_lines(world, name, authority=authority)
    start_nginx(
        world,
        f"""
        access_log {log};
        server {{ listen {address}:80; listen {address}:443 ssl http2; {certificate} root {site(world)}; {extra} }}""",
        address,
    )
    return log.read_text


def nghttpd(world, name):
    """HTTP/2 alone."""
    address = world.host(name)
    certificate, key = world.authority.issue(name)
    world.daemon(["nghttpd", "-a", address, "-d", site(world), "443", key, certificate], address, 443)


def git(world):
    server = GitServer(world, "web.test", "ok/app", "no/app")
    return lambda: " ".join(server.origin.targets)


def websocket(world, name="web.test"):
    address, log = world.host(name), world.write("websocket.log", "")
    world.daemon(["python3", PROGRAMS / "echo_server.py", address, *world.authority.issue(name), log], address, 443)
    return log.read_text


def grpc(world):
    address, log = world.host("web.test"), world.write("grpc.log", "")
    world.daemon(
        ["python3", PROGRAMS / "rpc.py", "serve", address, *world.authority.issue("web.test"), log], address, 80
    )
    return log.read_text


def sshd(world):
    add_tester(world)
    address, log = world.host("ok.test", "no.test"), world.write("sshd.log", "")
    for key in ("host", "user"):
        run(world, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    world.write("known", "ok.test,no.test " + (world.home / "host.pub").read_text())
    options = [
        f"ListenAddress={address}",
        f"HostKey={world.home}/host",
        f"AuthorizedKeysFile={world.home}/user.pub",
        "StrictModes=no",
        "PidFile=none",
    ]
    world.daemon(
        [*AS_TESTER, "/usr/sbin/sshd", "-D", "-f", "/dev/null", "-E", log, *(f"-o{option}" for option in options)],
        address,
        22,
    )
    return lambda: "/ok/ " * log.read_text().count("Accepted publickey")


def postgresql(world):
    add_tester(world)
    address, log = world.host("ok.test", "no.test"), world.home / "data/log/server.log"
    programs = Path(sorted(glob.glob("/usr/lib/postgresql/*/bin"))[-1])
    run(world, *AS_TESTER, programs / "initdb", "--no-sync", "-A", "trust", "data")
    world.write("data/pg_hba.conf", "hostssl all all all trust\n")
    certificate, key = world.authority.issue("ok.test")
    key.chmod(0o600)
    settings = [
        f"listen_addresses={address}",
        "unix_socket_directories=",
        "ssl=on",
        f"ssl_cert_file={certificate}",
        f"ssl_key_file={key}",
        "log_connections=on",
        "logging_collector=on",
        f"log_filename={log.name}",
        "shared_memory_type=mmap",
        "shared_buffers=1MB",
    ]
    world.daemon(
        [*AS_TESTER, "unshare", "-Uic", programs / "postgres", "-D", "data", *(f"--{line}" for line in settings)],
        address,
        5432,
    )
    eventually(lambda: log.exists() and "ready to accept" in log.read_text())
    return lambda: "/ok/ " * log.read_text().count("connection authorized")


def squid(world, password):
    add_tester(world)
    address, log = world.host("proxy.corp.test"), world.logs / "squid.log"
    digest = run(world, "openssl", "passwd", "-5", password)
    configuration = world.write(
        "squid.conf",
        f"""
        http_port {address}:3128
        auth_param basic program /usr/lib/squid/basic_ncsa_auth {world.write("squid.users", f"me:{digest}")}
        acl known proxy_auth REQUIRED
        http_access allow known
        http_access deny all
        access_log stdio:{log}
        cache_log /dev/stderr
        cache deny all
        pid_filename none
        netdb_filename none
        pinger_enable off
        visible_hostname proxy.corp.test
        max_filedescriptors 1024""",
    )
    world.daemon([*AS_TESTER, "squid", "-N", "-f", configuration], address, 3128)
    return log.read_text


def verdaccio(world):
    """Anyone may publish. Gives its URL."""
    address = world.host("npm.test")
    settings = (
        "storage: storage\nweb: {enable: false}\npackages: {'**': {access: $all, publish: $all}}\nlog: {level: warn}"
    )
    world.daemon(["verdaccio", "-c", world.write("verdaccio.yaml", settings), "-l", f"{address}:4873"], address, 4873)
    return "http://npm.test:4873/"


def docker_registry(world, user, password):
    """Gives a way to list the top of its repositories."""
    address = world.host("hub.test")
    certificate, key = world.authority.issue("hub.test")
    digest = run(world, "perl", "-e", "print crypt($ARGV[0], $ARGV[1])", password, "$2b$04$" + "." * 22)
    users = world.write("hub.users", f"{user}:{digest}")
    settings = f"""
        version: 0.1
        storage: {{filesystem: {{rootdirectory: {world.home}/hub}}}}
        auth: {{htpasswd: {{realm: hub, path: {users}}}}}
        http: {{addr: "{address}:443", tls: {{certificate: {certificate}, key: {key}}}}}"""
    world.daemon(["docker-registry", "serve", world.write("hub.yaml", settings)], address, 443)
    return lambda: [path.name for path in (world.home / "hub/docker/registry/v2/repositories").iterdir()]


def node_program(world, name):
    """Node looks for packages beside the program."""
    if not (world.home / "node_modules").exists():
        (world.home / "node_modules").symlink_to(INSTALLED / "npm/node_modules")
    return [INSTALLED / "bin/node", shutil.copy(PROGRAMS / name, world.home)]


def gitea(world):
    """Its users are build-bot and stranger. Each has a token in a file of that name."""
    add_tester(world)
    address = world.host("git.test")
    certificate, key = world.authority.issue("git.test")
    settings = world.write(
        "gitea/app.ini",
        f"""
        RUN_USER = tester
        [server]
        PROTOCOL = https
        HTTP_ADDR = {address}
        HTTP_PORT = 443
        DOMAIN = git.test
        CERT_FILE = {certificate}
        KEY_FILE = {key}
        DISABLE_SSH = true
        LFS_START_SERVER = true
        [repository]
        ENABLE_PUSH_CREATE_USER = true
        [database]
        DB_TYPE = sqlite3
        SQLITE_JOURNAL_MODE = MEMORY
        [security]
        INSTALL_LOCK = true
        [cron.update_checker]
        ENABLED = false""",
    )
    program = [*AS_TESTER, INSTALLED / "bin/gitea", "--work-path", settings.parent, "--config", settings]
    run(world, *program, "migrate")
    for user in ("build-bot", "stranger"):
        run(
            world,
            *program,
            "admin",
            "user",
            "create",
            "--username",
            user,
            "--password",
            "made-up-password",
            "--email",
            f"{user}@example.test",
            "--must-change-password=false",
        )
        token = run(world, *program, "admin", "user", "generate-access-token", "-u", user, "--scopes", "all", "--raw")
        world.write(user, token.split()[-1])
    world.daemon([*program, "web"], address, 443)
