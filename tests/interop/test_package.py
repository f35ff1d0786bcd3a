"""The Debian package, and `cmake --install`."""

import json
import re
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"
SHARED = [
    "bin/outgate",
    "lib/systemd/system/outgate.service",
    "share/doc/outgate/LICENSE",
    "share/doc/outgate/docs/policy.md",
    "share/outgate/apparmor-profile",
    "share/outgate/policy.schema.json",
]


def output(world, *words):
    run = world.execute(words)
    assert run.status == 0 and not run.stderr, run.stderr
    return run.stdout


@pytest.fixture
def package(world):
    version = world.outgate("--version").stdout.split()[1]
    (path,) = BUILD.glob(f"outgate_{version}_*.deb")
    output(world, "dpkg-deb", "-R", path, "files")
    return world.home / "files"


def test_the_package_does_the_main_job(world, package):
    api = world.origin("api.test")
    control = (package / "DEBIAN/control").read_text()
    assert all(name in control for name in ("libssl3", "libnftables1", "ca-certificates", "publicsuffix"))
    assert all((package / "usr" / name).is_file() for name in SHARED)
    script = "curl -s https://api.test/ok; curl -sf https://api.test/no || echo ' refused'"
    words = ["run", *world.reach, "--quiet", "--allow", "api.test/ok", "--", "sh", "-c", script]
    assert output(world, package / "usr/bin/outgate", *words) == "ok refused\n" and api.targets == ["/ok"]


def test_the_manual_page_has_every_option(world, package):
    page = output(world, "sh", "-c", f"zcat {package}/usr/share/man/man1/outgate.1.gz | groff -man -ww -Tascii -P-cbou")
    for command in (["run"], ["serve"], ["session", "create"], ["audit", "tail"]):
        assert set(re.findall(r"--[a-z-]+", world.outgate(*command, "--help").stdout)) <= set(
            re.findall(r"--[a-z-]+", page)
        )


@pytest.mark.parametrize(
    "line, offered", [("outgate se", ["serve", "session"]), ("outgate audit report --f", ["--format"])]
)
def test_each_shell_completes(world, package, line, offered):
    share, last = package / "usr/share", line.split()[-1]
    bash = f""". {share}/bash-completion/completions/outgate; COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}
        _outgate; printf '%s\\n' "${{COMPREPLY[@]}}" """
    fish = f"source {share}/fish/vendor_completions.d/outgate.fish; complete -C '{line}'"
    zsh = f"""_describe() {{ print -l -- ${{${{(P)4}}%%:*}} }}; words=({line}); CURRENT=$#words; PREFIX={last}
        () {{ . {share}/zsh/vendor-completions/_outgate }}"""
    for shell, script in [("bash", bash), ("fish", fish), ("zsh", zsh)]:
        words = [one.split("\t")[0] for one in output(world, shell, "-c", script).splitlines()]
        assert sorted(word for word in words if word.startswith(last)) == offered, shell


def test_cmake_installs_under_any_prefix(world):
    prefix = world.home / "prefix"
    output(world, "cmake", "--install", BUILD, "--prefix", prefix)
    assert all((prefix / name).is_file() for name in [*SHARED, "share/man/man1/outgate.1"])
    assert f"ExecStart={prefix}/bin/outgate " in (prefix / SHARED[1]).read_text()
    assert f"profile outgate {prefix}/bin/outgate " in (prefix / SHARED[4]).read_text()
    assert json.loads((prefix / "share/outgate/oci-hook.json").read_text())["hook"]["path"] == f"{prefix}/bin/outgate"


def test_the_tarball_brings_every_library_but_the_c_library_and_their_licences(world):
    api = world.origin("api.test")
    (path,) = BUILD.glob("outgate-*-linux-*.tar.gz")
    output(world, "tar", "-xf", path, "--strip-components=1")
    libraries = dict(re.findall(r"(\S+) => (\S+)", output(world, "ldd", "bin/outgate")))
    assert {name for name, path in libraries.items() if "/lib/outgate/" not in path} == {"libc.so.6", "libm.so.6"}
    licences = world.home / "share/doc/outgate/licences"
    assert (licences / "libnftables1").is_file() and "\nopenssl 3" in (licences / "SOURCES").read_text()
    assert "ExecStart=/opt/outgate/bin/outgate " in (world.home / SHARED[1]).read_text()
    words = ["run", *world.reach, "--quiet", "--allow", "api.test/ok", "--", "curl", "-s", "https://api.test/ok"]
    assert output(world, "bin/outgate", *words) == "ok" and api.targets == ["/ok"]
