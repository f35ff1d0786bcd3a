"""A wrong flag or a failed set-up step stops the launch, and says why."""

from pathlib import Path

import pytest

from world import isolation
from world.authority import Authority


def assert_not_launched(world, run, *words):
    assert run.status == 125 and not (world.home / "ran").exists(), run.stderr
    assert all(word in run.stderr for word in words), run.stderr


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--policy", "missing.yaml"], ["missing.yaml", "No such file"]),
        (["--policy", ""], ["cannot read"]),
        (["--alow", "api.test"], ["--alow", "did you mean `--allow`"]),
        (["--allow", "GET", "api.test"], ["api.test", "quotes"]),
        (["--allow", "GTE api.test"], ["--allow 'GTE api.test'", "did you mean GET"]),
        (["--allow", "localhost:8080"], ["loopback", "to:"]),
        (["--allow", "*"], ["unsafe_wildcard"]),
        (["--deny", "a b"], ["--deny"]),
        (["--resolver", "dns.test"], ["--resolver", "by number"]),
        (["--allow-address", "10.0.0.0/33"], ["--allow-address", "10.0.0.0/33"]),
        (["--synthetic-range", "127.0.0.0/8"], ["--synthetic-range", "another range"]),
        (["--synthetic-range", "fd00::/64"], ["--synthetic-range", "IPv4"]),
        (["--session", "../x"], ["--session", "letters"]),
        (["--audit", "-"], ["--audit", "stdout"]),
        (["--audit", "no/such/folder"], ["audit log", "No such file"]),
        (["--audit", "/dev/full"], ["cannot write the audit log", "No space"]),
        (["--upstream-ca", "/etc/hosts"], ["--upstream-ca", "no PEM certificate"]),
        (["--ca-cert", "ca.pem"], ["--ca-key"]),
        (["--ca-cert", "/etc/hosts", "--ca-key", "/etc/hosts"], ["no PEM certificate"]),
        (["--keep-socket", "/run/none"], ["--keep-socket", "/run/none"]),
    ],
)
def test_a_wrong_flag(world, flags, words):
    assert_not_launched(world, world.run(None, "touch ran", *flags), *words)


def test_a_missing_command(world):
    assert_not_launched(world, world.outgate("run", "--allow", "api.test"), "no command")
    assert_not_launched(world, world.outgate("run", "touch", "ran"), "put `--` before the command")


def test_a_wrong_policy(world):
    run = world.run("allow:\n  - host: api.test\n    method: [GET]\n", "touch ran")
    assert_not_launched(world, run, "policy.yaml:3:", "did you mean `methods`")


@pytest.mark.parametrize(
    "source, words",
    [
        ("{env: UNSET}", ["UNSET is not set"]),
        ("{file: missing}", ["missing", "No such file"]),
        ("{file: /dev/null}", ["is empty"]),
        ("{file: /dev/zero}", ["larger than"]),
        ("{command: [no-such-program]}", ["cannot run `no-such-program`"]),
        ("{command: [sh, -c, 'echo made-up-secret; exit 3']}", ["exit status 3"]),
        (r"{command: [printf, 'made-up-secret\nsecond line']}", ["line break"]),
        ("{command: ['yes']}", ["printed more than"]),
    ],
)
def test_a_secret_that_cannot_be_had(world, source, words):
    run = world.run(f"credentials:\n  api: {{hosts: [api.test], env: KEY, from: {source}}}", "touch ran")
    assert_not_launched(world, run, "policy.yaml:2:", "`api`", *words)
    assert "made-up-secret" not in run.stderr


def test_a_ca_that_cannot_sign(world):
    other = Authority(world.root, "other")
    expired = Authority(world.root, "expired", days=-1)
    for certificate, key, cause in [
        (world.authority.certificate, other.key_file, "is not the key"),
        (*other.issue("api.test"), "not a CA"),
        (expired.certificate, expired.key_file, "expired"),
    ]:
        assert_not_launched(world, world.run(None, "touch ran", "--ca-cert", certificate, "--ca-key", key), cause)


@pytest.mark.parametrize("limit", ["max_user_namespaces=0", "max_user_namespaces=1", "max_net_namespaces=0"])
def test_a_namespace_that_cannot_be_made(world, limit):
    """With room for one user namespace the fence is raised, and cannot be locked."""
    world.launcher = ["unshare", "-Ur", "sh", "-c", f'sysctl -qw user.{limit} && exec "$@"', "-"]
    assert_not_launched(world, world.run(None, "touch ran"), "cannot create a user namespace", "/proc/sys/user")
    doctor = world.outgate("doctor")
    assert doctor.status == 1 and "cannot hold a fence" in doctor.stdout and "/proc/sys/user" in doctor.stdout


def test_doctor_passes_where_run_works(world, either_user):
    doctor = world.outgate("doctor")
    assert doctor.status == 0 and doctor.stdout.endswith("This machine can hold a fence.\n")


DENY_LOOPBACK = """
#include <errno.h>
#include <linux/rtnetlink.h>
#include <sys/syscall.h>
#include <unistd.h>
long sendto(int fd, const struct nlmsghdr* data, size_t size, int flags, const void* to, unsigned to_size) {
  if (size >= sizeof *data && data->nlmsg_type == RTM_NEWLINK) return errno = EPERM, -1;
  return syscall(SYS_sendto, fd, data, size, flags, to, to_size);
}
long send(int fd, const void* data, size_t size, int flags) { return sendto(fd, data, size, flags, 0, 0); }
"""


def test_ubuntus_restriction_on_user_namespaces_is_named(world):
    """There a namespace can be made, but has no capabilities, so its loopback cannot be brought up."""
    assert world.execute(["gcc", "-shared", "-o", "deny.so", world.write("deny.c", DENY_LOOPBACK)]).status == 0
    isolation.system("mount", "-n", "-t", "tmpfs", "settings", "/proc/sys/kernel")
    Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    world.env |= {"LD_PRELOAD": str(world.home / "deny.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    world.launcher = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    words = ["cannot bring up the sandbox's loopback", "AppArmor", "deploy/apparmor-profile"]
    assert_not_launched(world, world.run(None, "touch ran"), *words)
    doctor = world.outgate("doctor")
    assert doctor.status == 1 and all(word in doctor.stdout for word in words)
    assert "  userns,\n" in (Path(__file__).parents[2] / words[2]).read_text()


def test_a_container_engine_is_sent_to_the_right_command(world):
    for words, cause in [
        (["run", "--", "docker", "run", "image"], "write `outgate container`"),
        (["container", "--", "podman", "build", "."], "podman|docker run"),
        (["container", "--", "/missing/podman", "run", "image"], "cannot run `/missing/podman`: No such file"),
    ]:
        done = world.outgate(*words)
        assert done.status == 125 and cause in done.stderr, done.stderr
