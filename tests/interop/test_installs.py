"""Each ecosystem's real client installs a package that has a dependency."""

import hashlib
import json
import re
import shutil

import pytest

import servers
from servers import INSTALLED, run
from world.registries import Mirror, hours_ago, sha256, tar, zipped


@pytest.fixture
def mirror(world):
    world.env["PATH"] = f"{INSTALLED}/bin:{INSTALLED}/npm/node_modules/.bin:{world.env['PATH']}"
    world.env["YARN_CACHE_FOLDER"] = str(world.home / "yarn")  # As root it would use one outside the home folder.
    return Mirror(world)


def install(world, kind, registry, script, more=""):
    done = world.run(f"allow: [{{packages: {kind}, registry: '{registry}', {more}}}]", "set -e\n" + script)
    assert done.status == 0, done.stdout + done.stderr
    assert done.log.reasons == [], done.stderr
    return done


def fetched(done):
    packages = [record["package"] for record in done.log.select(kind="http", verdict="allow")]
    return {f"{package['name']} {package.get('version', '')}".strip() for package in packages if package.get("file")}


@pytest.mark.parametrize("client", ["npm install", "pnpm add", "yarn add"])
def test_npms_clients_install_from_verdaccio_and_cannot_publish(world, mirror, client):
    registry = servers.verdaccio(world)
    for name, needs in (("@acme/base", {}), ("top", {"@acme/base": "^1"})):
        world.write("lib/package.json", json.dumps({"name": name, "version": "1.0.0", "dependencies": needs}))
        run(
            world,
            "npm",
            "publish",
            "./lib",
            "--cache=other",
            f"--registry={registry}",
            "--//npm.test:4873/:_authToken=none",
        )
    world.write("package.json", "{}")
    assert fetched(install(world, "npm", registry, f"{client} top")) == {"top 1.0.0", "@acme/base 1.0.0"}

    world.write("lib/package.json", '{"name": "message", "version": "1.0.0"}')
    world.write(".npmrc", f"registry={registry}\n//npm.test:4873/:_authToken=none")
    done = world.run(None, "npm publish ./lib", "--allow", "packages:npm")
    assert done.status != 0 and re.search("npm error.*only downloads of npm packages", done.stderr), done.stderr
    assert not (world.home / "storage/message").exists()


def test_an_age_rule_holds_by_tag_from_a_lockfile_and_with_a_warm_cache(world, mirror):
    mirror.npm("left", "1.0.0")
    mirror.npm("left", "1.1.0", time=hours_ago(1))
    for folder in "ab":
        world.write(f"{folder}/package.json", "{}")
    assert fetched(install(world, "npm", mirror.url, "cd a; npm install left")) == {"left 1.1.0"}
    assert fetched(install(world, "npm", mirror.url, "cd b; npm install left", "min_age: 7d")) == {"left 1.0.0"}
    policy = f"allow: [{{packages: npm, registry: '{mirror.url}', min_age: 7d}}]"
    locked = world.run(policy, "cd a; npm ci --cache ../cold", "--quiet")
    assert locked.status != 0 and "package_too_new" in locked.stderr
    install(world, "npm", mirror.url, "cd b; npm ci --cache ../cold", "lockfile: b/package-lock.json")


@pytest.mark.parametrize("client", ["/usr/bin/python3 -m pip", "uv pip"])
def test_pip_and_uv(world, mirror, client):
    store = Mirror(world, "files.test")
    mirror.pypi("base", "1.0+cpu", store=store)
    mirror.pypi("top", "1.0", "base", store=store)
    mirror.pypi("top", "2.0", "base", hours_ago(1), store)
    done = install(
        world, "pypi", mirror.url, f"{client} install --target site top", "min_age: 1d, redirects_to: files.test"
    )
    assert fetched(done) == {"top 1.0", "base 1.0+cpu"} and (world.home / "site/base.py").exists()


def test_apt(world, mirror):
    tree = world.home / "debian"
    for name, needs in (("base", ""), ("top", "Depends: base\n")):
        control = f"Package: {name}\nVersion: 1.0+b1~rc\nArchitecture: all\nMaintainer: none\n{needs}Description: x\n"
        world.write(f"{name}/DEBIAN/control", control)
        world.write(f"{name}/opt/{name}", name)
        (tree / f"pool/main/{name}").mkdir(parents=True)
        run(world, "dpkg-deb", "-b", name, tree / f"pool/main/{name}")
    run(
        world,
        "sh",
        "-ec",
        """cd debian; d=dists/stable/main/binary-all; mkdir -p $d/by-hash/SHA256
        apt-ftparchive packages pool | gzip > $d/Packages.gz; zcat $d/Packages.gz > $d/Packages
        apt-ftparchive -o APT::FTPArchive::Release::Acquire-By-Hash=yes --no-sha512 release dists/stable > Release
        mv Release dists/stable; cp $d/Packages.gz $d/by-hash/SHA256/$(sha256sum $d/Packages.gz | cut -c-64)""",
    )
    for path in filter(lambda path: path.is_file(), tree.rglob("*")):
        mirror.put(str(path.relative_to(tree)), path.read_bytes())
    root = world.home / "root"
    for folder in [
        "var/lib/apt/lists",
        "var/cache/apt/archives",
        "var/lib/dpkg",
        "var/log/apt",
        "etc/apt/preferences.d",
        "etc/apt/apt.conf.d",
    ]:
        (root / folder).mkdir(parents=True)
    world.write("root/var/lib/dpkg/status", "")
    world.write("root/etc/apt/sources.list", "deb [trusted=yes arch=all] http://mirror.test/repo stable main")
    settings = f'Dir "{root}"; APT::Sandbox::User root; DPkg::Options {{"--root={root}"; "--log=/dev/null";}};'
    world.env["APT_CONFIG"] = str(world.write("apt.conf", settings))

    done = world.run(None, "apt-get update && apt-get update && apt-get install -y top", "--allow", "packages:apt")
    assert done.status == 0 and done.log.reasons == [], done.stdout + done.stderr
    assert fetched(done) == {"top 1.0+b1~rc", "base 1.0+b1~rc"} and (root / "opt/base").exists()
    assert "by-hash" in mirror.seen and "Hit:" in done.stdout
    narrowed = world.run("allow: [{packages: apt, only: top}]", "apt-get download base", "--quiet")
    assert "Outgate: package_not_allowed" in narrowed.stderr


def test_cargo(world, mirror):
    mirror.cargo("base", "1.0.0+x.1")
    mirror.cargo("upper", "1.0.0", "base")
    mirror.cargo("upper", "1.1.0", "base", hours_ago(1))
    world.write("app/Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nupper = "1"')
    world.write("app/src/lib.rs", "")
    assert fetched(install(world, "cargo", mirror.url, "cd app; cargo check", "min_age: 1d")) == {
        "upper 1.0.0",
        "base 1.0.0+x.1",
    }
    assert (world.home / ".cargo/config.toml").read_text() == ""


@pytest.mark.parametrize("only", ["", "only: [code.test/Acme/top, code.test/base]"])
def test_go(world, mirror, only):
    mirror.go("code.test/base", "v1.0.0")
    mirror.go("code.test/Acme/top", "v1.0.0", "code.test/base")
    world.write("app/go.mod", "module app\ngo 1.19")
    world.write("app/a.go", 'package app\nimport _ "code.test/Acme/top/sub"')
    done = install(
        world, "go", mirror.url, "cd app; export GONOSUMDB=code.test GOFLAGS=-modcacherw; go mod tidy; go build", only
    )
    assert fetched(done) == {"code.test/Acme/top v1.0.0", "code.test/base v1.0.0"}


def test_maven(world, mirror):
    def coordinates(name):
        return f"<groupId>test.acme</groupId><artifactId>{name}</artifactId><version>1.0</version>"

    for name, needs in (("base", ""), ("top", f"<dependency>{coordinates('base')}</dependency>")):
        pom = f"<project><modelVersion>4.0.0</modelVersion>{coordinates(name)}"
        pom += f"<dependencies>{needs}</dependencies></project>"
        for kind, data in (("pom", pom.encode()), ("jar", zipped({name: ""}))):
            mirror.put(f"test/acme/{name}/1.0/{name}-1.0.{kind}", data)
            mirror.put(f"test/acme/{name}/1.0/{name}-1.0.{kind}.sha1", hashlib.sha1(data).hexdigest().encode())
    # A core extension is resolved with its dependencies, and needs no plug-in.
    world.write("app/.mvn/extensions.xml", f"<extensions><extension>{coordinates('top')}</extension></extensions>")
    world.write(
        "app/pom.xml",
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('app')}<packaging>pom</packaging></project>",
    )
    mirror.put("org/codehaus/plexus/plexus-utils/1.1/plexus-utils-1.1.jar", zipped({"a": ""}))
    done = install(world, "maven", mirror.url, f"cd app; MAVEN_OPTS=-Duser.home={world.home} mvn -B validate")
    assert fetched(done) >= {"test.acme:top 1.0", "test.acme:base 1.0"}
    assert (world.home / ".m2/repository/test/acme/base/1.0/base-1.0.jar").exists()


@pytest.mark.parametrize("script", ["gem install -N --install-dir got top", "BUNDLE_PATH=got bundle install"])
@pytest.mark.parametrize("compact", [True, False])
def test_gem_and_bundler(world, mirror, script, compact):
    (world.home / "tree/gems").mkdir(parents=True)
    versions = "created_at: 2020-01-01T00:00:00Z\n---\n"
    for name, needs in (("base", ""), ("top", "base")):
        fields = f"s.name='{name}'; s.version='1.0'; s.summary='x'; s.author='none'; s.files=['a.gemspec']; "
        world.write("a.gemspec", f"Gem::Specification.new {{|s| {fields}{needs and 's.add_dependency(%(base))'}}}")
        run(world, "gem", "build", "-q", "a.gemspec", "-o", gem := world.home / f"tree/gems/{name}-1.0.gem")
        info = f"---\n1.0 {needs and 'base:>= 0'}|checksum:{sha256(gem.read_bytes())}\n"
        versions += f"{name} 1.0 {hashlib.md5(info.encode()).hexdigest()}\n"
        if compact:
            mirror.put(f"info/{name}", info.encode())
            mirror.put("versions", versions.encode())
    run(world, "gem", "generate_index", "-q", "-d", "tree")
    for path in filter(lambda path: path.is_file(), (world.home / "tree").rglob("*")):
        mirror.put(str(path.relative_to(world.home / "tree")), path.read_bytes())
    world.write("Gemfile", "source 'https://rubygems.org'\ngem 'top'")
    assert fetched(install(world, "rubygems", mirror.url, script)) == {"top 1.0", "base 1.0"}


def test_micromamba(world, mirror):
    records = {}
    for name, needs in (("base-lib", []), ("top", ["base-lib"])):
        index = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": needs, "subdir": "noarch"}
        archive = tar({"info/index.json": json.dumps(index), "info/files": name, name: name}, "w:bz2")
        records[f"{name}-1.0-0.tar.bz2"] = {**index, "sha256": sha256(archive), "size": len(archive)}
        mirror.put(f"noarch/{name}-1.0-0.tar.bz2", archive)
    mirror.put("noarch/repodata.json", json.dumps({"info": {"subdir": "noarch"}, "packages": records}).encode())
    world.write(".condarc", f"channels: ['{mirror.url}']")
    (world.home / "bin").mkdir()
    shutil.copy(shutil.which("micromamba"), world.home / "bin")
    world.env["PATH"] += f":{world.home}/bin"
    done = world.run(None, "micromamba create -y -p ./env top", "--allow", "packages:conda")
    assert done.status == 0 and done.log.reasons == [], done.stdout + done.stderr
    assert fetched(done) == {"top 1.0", "base-lib 1.0"} and (world.home / "env/base-lib").exists()


def test_skopeo_pulls_from_docker_registry_and_cannot_push(world):
    stored = servers.docker_registry(world, "bot", "made-up-password")
    layers = [tar({name: name}, "w") for name in ("base", "top")]
    digests = [f"sha256:{sha256(layer)}" for layer in layers]
    config = json.dumps({"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": digests}})
    for data in (*layers, config.encode()):
        world.write(f"image/{sha256(data)}", "").write_bytes(data)

    def part(kind, data):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{sha256(data)}", "size": len(data)}

    manifest = {"schemaVersion": 2, "config": part("config.v1+json", config.encode())}
    world.write(
        "image/manifest.json", json.dumps({**manifest, "layers": [part("layer.v1.tar", data) for data in layers]})
    )
    copy = "skopeo --insecure-policy copy -q"
    run(
        world,
        *copy.split(),
        "--dest-tls-verify=false",
        "--dest-creds=bot:made-up-password",
        "dir:image",
        "docker://hub.test/acme/app:1",
    )

    world.write("secret/hub", "made-up-password")
    done = world.run(
        "credentials: {hub: {hosts: hub.test, username: bot, from: {file: secret/hub}}}\n"
        "allow: [{packages: oci, registry: hub.test}]",
        f"{copy} docker://docker.io/acme/app:1 dir:got && ! {copy} dir:image docker://hub.test/message:1",
        "--quiet",
    )
    assert done.status == 0 and "only downloads of oci packages" in done.stderr, done.stderr
    assert len(list((world.home / "got").iterdir())) == 5 and stored() == ["acme"]
