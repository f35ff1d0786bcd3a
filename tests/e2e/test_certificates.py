"""Certificates that strict verifiers accept, and one bundle for every tool."""

import re
import shutil
import ssl
from pathlib import Path

import pytest

from world.authority import Authority

LONG_NAME = "a" * 60 + ".long.test"


@pytest.mark.parametrize("host", ["api.test", LONG_NAME, "192.0.2.70"])
def test_the_chain_passes_strict_verification(world, host):
    check = "-verify_ip" if host[0].isdigit() else "-verify_hostname"
    run = world.run(
        f"allow: [{host}]",
        f"""
        curl -s outgate.internal/ca.pem > ca.pem
        openssl s_client -connect {host}:443 </dev/null 2>/dev/null | openssl x509 > leaf.pem
        openssl verify -x509_strict -purpose sslserver {check} {host} -no-CApath -no-CAstore -CAfile ca.pem leaf.pem
        openssl x509 -in ca.pem -noout -text; openssl x509 -in leaf.pem -noout -text""",
    )
    assert run.stdout.startswith("leaf.pem: OK\n"), run.stderr
    for part in [
        "Basic Constraints: critical",
        "CA:TRUE, pathlen:0",
        "Certificate Sign",
        "Subject Key Identifier",
        "CA:FALSE",
        "Authority Key Identifier",
        "TLS Web Server Authentication",
    ]:
        assert part in run.stdout


def test_one_bundle_holds_the_hosts_roots_and_the_sessions_ca(world):
    world.origin("api.test")
    company = Authority(world.root, "company")
    mixed = world.write("mixed.pem", company.key_file.read_text() + company.certificate.read_text())
    world.env |= {"REQUESTS_CA_BUNDLE": str(mixed), "NPM_CONFIG_CAFILE": "/old"}
    sandbox = world.sandbox("allow: [api.test]")
    names = [
        "SSL_CERT_FILE",
        "CURL_CA_BUNDLE",
        "REQUESTS_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "NODE_EXTRA_CA_CERTS",
        "npm_config_cafile",
        "PIP_CERT",
        "CARGO_HTTP_CAINFO",
        "AWS_CA_BUNDLE",
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    ]
    assert len({sandbox.env[name] for name in names}) == 1 and "NPM_CONFIG_CAFILE" not in sandbox.env
    sandbox.shell("cp $SSL_CERT_FILE bundle.pem")
    bundle = (world.home / "bundle.pem").read_text()
    with open("/etc/ssl/certs/ca-certificates.crt") as file:
        system = file.read()
    assert sandbox.ca in bundle and company.certificate.read_text() in bundle and system[:1000] in bundle
    assert "PRIVATE KEY" not in bundle and sandbox.ca not in system
    # A tool that reads no variable finds the same bundle in the system's place.
    assert sandbox.shell("env -i curl -sS https://api.test/") == "ok"


def test_the_hosts_own_trust_variable_verifies_origins(world):
    world.origin("api.test")
    world.reach = world.reach[:2]
    world.env["SSL_CERT_FILE"] = str(world.authority.certificate)
    assert world.run("allow: [api.test]", "curl -sS https://api.test/").stdout == "ok"


@pytest.mark.parametrize("key_type", ["rsa:2048", "ed25519"])
def test_a_lasting_ca_signs_and_its_key_is_hidden(world, key_type):
    world.origin("api.test")
    made = world.execute(
        f"openssl req -x509 -newkey {key_type} -nodes -subj /CN=lasting -days 2 -keyout ca.key "
        "-out ca.pem -addext keyUsage=critical,keyCertSign".split()
    )
    assert made.status == 0
    run = world.run(
        "allow: [api.test]",
        """
        cat ca.key 2>/dev/null; curl -sS --cacert ca.pem --capath /none https://api.test/; echo
        openssl x509 -in ca.pem -noout -enddate
        openssl s_client -connect api.test:443 </dev/null 2>/dev/null | openssl x509 -noout -enddate""",
        "--ca-cert",
        "ca.pem",
        "--ca-key",
        "ca.key",
    )
    reply, authority_end, leaf_end = run.stdout.splitlines()
    assert reply == "ok" and leaf_end == authority_end


def test_a_leaf_is_renewed_before_it_goes_stale(world, clock):
    sandbox = world.sandbox("allow: [api.test]")
    lenient = ssl._create_unverified_context()

    def leaf():
        with sandbox.connect("api.test", 443).start_tls(lenient, "api.test") as wire:
            (world.home / "leaf.pem").write_text(ssl.DER_cert_to_PEM_cert(wire.socket.getpeercert(True)))
        return (world.home / "leaf.pem").read_text()

    world.write("ca.pem", sandbox.ca)
    verify = "openssl verify -CAfile ca.pem -attime $(date +%s -d '{}') leaf.pem 2>&1 | tail -1"
    assert leaf() == leaf()
    assert sandbox.shell(verify.format("2 hours ago")) == "leaf.pem: OK\n"
    clock.advance(sandbox, 45 * 86400)
    assert sandbox.shell(verify.format("now")) != "leaf.pem: OK\n"
    leaf()
    assert sandbox.shell(verify.format("now")) == "leaf.pem: OK\n"


def test_a_client_that_rejects_the_certificate_is_explained(world):
    api = world.origin("api.test")
    run = world.run(
        "allow: [api.test]", f"curl -s --cacert {world.authority.certificate} --capath /none https://api.test"
    )
    assert run.refusal == "certificate_rejected" and "pins certificates" in run.stderr and api.connections == []


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("database", ["none", "the user's own", "with a password", "in the newer place"])
def test_the_nss_database_trusts_the_ca_and_the_users_files_are_unchanged(world, either_user, database):
    folder = world.home / (".local/share/pki/nssdb" if database == "in the newer place" else ".pki/nssdb")
    if database != "none":
        folder.mkdir(parents=True)
        password = world.write("password", "made-up\n" if database == "with a password" else "\n")
        certutil = ["certutil", "-d", f"sql:{folder}", "-f", password]
        assert world.execute([*certutil, "-N"]).status == 0
        assert (
            world.execute([*certutil, "-A", "-n", "Mine", "-t", "C,,", "-i", world.authority.certificate]).status == 0
        )
    before = files_in(world.home)
    run = world.run(None, f"certutil -d sql:{folder} -L | awk '$NF == \"C,,\" {{ print $1 }}' | sort")
    assert run.stdout.split() == (["Outgate"] if database in ("none", "with a password") else ["Mine", "Outgate"])
    assert files_in(world.home) == before


def test_the_nss_database_is_made_when_it_is_opened_by_a_process_with_the_commands_rights(world, either_user):
    world.env["KEY"] = "made-up-secret-of-this-test"
    sandbox = world.sandbox("credentials: {api: {hosts: api.test, env: KEY}}")
    assert sandbox.shell("stat -c %s .pki/nssdb/cert9.db; cat /proc/$PPID/task/*/children | wc -w").split() == [
        "0",
        "1",
    ]
    pid = sandbox.process.pid
    named = {
        Path(f"/proc/{one}/comm").read_text().strip(): Path(f"/proc/{one}")
        for one in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    }
    rights = [
        re.findall(r"^(?:Uid|Seccomp\w*):.*", (named[name] / "status").read_text(), re.MULTILINE)
        + [(named[name] / "mountinfo").read_text(), (named[name] / "net/if_inet6").read_text()]
        for name in ("outgate-nss", "python3")
    ]
    assert rights[0] == rights[1]
    assert sandbox.shell("certutil -d sql:.pki/nssdb -L & certutil -d sql:.pki/nssdb -L; wait").count("Outgate") == 2
    sandbox.end()
    assert not named["outgate-nss"].exists()


def test_the_nss_databases_finisher_gives_no_way_to_write_outgates_binary(world, either_user):
    (world.home / "bin").mkdir()
    world.outgate_path = shutil.copy(world.outgate_path, world.home / "bin")
    world.env["LD_LIBRARY_PATH"] = str(world.home / "lib")
    # It stands still when it opens the pipe for its library.
    script = """
        mkdir lib; mkfifo lib/libnss3.so; cat .pki/nssdb/cert9.db >/dev/null & exec 3>lib/libnss3.so
        for child in $(cat /proc/$PPID/task/$PPID/children); do
            grep -qa ^outgate-nss /proc/$child/cmdline && chmod 700 /proc/$child/exe
        done; exec 3>&-; wait"""
    assert "Read-only file system" in world.run(None, script, "--read-only", "bin").stderr


def test_the_nss_database_is_made_at_once_if_the_sandbox_cannot_see_outgate(world):
    (world.home / "bin").mkdir()
    world.outgate_path = shutil.copy(world.outgate_path, world.home / "bin")
    run = world.run(None, "test -s .pki/nssdb/cert9.db && certutil -d sql:.pki/nssdb -L", "--hide", "bin")
    assert run.stdout.count("Outgate") == 1, run.stderr


def test_of_two_roots_with_one_name_either_can_vouch_and_a_third_cannot(world):
    twins = []
    for number in range(3):
        (world.root / f"twin{number}").mkdir()
        twins.append(Authority(world.root / f"twin{number}", "twin"))
        name = f"h{number}.test"
        world.origin(name, tls=world.server_context(name, authority=twins[-1]))
    saved_on_windows = world.home / "twins.pem"
    saved_on_windows.write_bytes(b"".join(one.certificate.read_bytes() for one in twins[:2]).replace(b"\n", b"\r\n"))
    sandbox = world.sandbox("allow: [h0.test, h1.test, h2.test]", "--upstream-ca", saved_on_windows)
    assert [sandbox.ask(f"h{number}.test").reason for number in range(3)] == [None, None, "upstream_certificate"]


def test_a_session_that_ends_leaves_anothers_nss_database_in_place(world):
    first, second = world.sandbox(None), world.sandbox(None)
    first.end()
    assert second.shell("certutil -d sql:.pki/nssdb -L").count("Outgate") == 1


def test_the_users_java_options_are_kept(world):
    world.env["JAVA_TOOL_OPTIONS"] = "-Xmx1g -Dname=value"
    assert world.sandbox(None).env["JAVA_TOOL_OPTIONS"].startswith("-Xmx1g -Dname=value -Djavax.net.ssl.trustStore=")
