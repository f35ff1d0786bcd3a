"""Each client leaves the same files behind the fence as outside, in a project that was first installed outside."""

import base64
import gzip
import hashlib
import json
import shutil
import zlib
from pathlib import Path

import pytest

import servers
from same_work import fenced, same_work, set_up
from servers import HEAVY, INSTALLED, run
from world import isolation
from world.git import GitServer
from world.registries import Mirror, sha256, tar, zipped

MODULES = HEAVY / "npm/node_modules"


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy, id=str(values[0]).rpartition("node_modules/")[2][:6])


@pytest.fixture(autouse=True)
def ordinary_user(world):
    set_up(world)


@pytest.fixture
def mirror(world):
    return Mirror(world)


def rule(kind, mirror, more=""):
    return f"allow: [{{packages: {kind}, registry: '{mirror.url}', {more}}}]"


def install_from_lockfile(world, kind, mirror, lockfile, script, *caches):
    """The lockfile that the client wrote lets it install from nothing."""
    run(world, "rm", "-rf", *caches)
    done = fenced(world, rule(kind, mirror, f"lockfile: app/{lockfile}"), script)
    assert [record for record in done.log.crossings() if record["package"].get("file")]


@pytest.mark.parametrize(
    "client, lockfile, locked",
    [
        ("npm", "package-lock.json", "ci"),
        ("pnpm", "pnpm-lock.yaml", "install --frozen-lockfile"),
        ("yarn", "yarn.lock", "install --frozen-lockfile"),
        heavy(f"{MODULES}/yarn3/bin/yarn.js", "yarn.lock", "install --immutable"),
        heavy(f"{MODULES}/yarn4/bin/yarn.js", "yarn.lock", "install --immutable"),
        heavy("bun", None, None),
    ],
)
def test_javascript(world, mirror, client, lockfile, locked):
    for name, needs in (("left", {}), ("@acme/base", {}), ("top", {"@acme/base": "^1"})):
        mirror.npm(name, "1.0.0", needs)
    world.write("app/package.json", '{"name": "app"}')
    world.write(".npmrc", f"registry={mirror.url}")
    world.write(".yarnrc.yml", f"npmRegistryServer: {mirror.url}\nenableTelemetry: false")
    varying = r"\.modules\.yaml|workspace-state|install-state"
    same_work(world, rule("npm", mirror), f"{client} add left", f"{client} add top", varying)
    if lockfile:
        caches = ["app/node_modules", "app/.yarn", ".npm", ".cache", ".yarn", ".local/share"]
        install_from_lockfile(world, "npm", mirror, lockfile, f"{client} {locked}", *caches)


@pytest.mark.heavy
def test_corepack_with_no_pinned_version(world, mirror):
    manifest = {"name": "pnpm", "version": "10.0.0", "bin": {"pnpm": "bin/pnpm.cjs"}}
    archive = tar({"package/package.json": json.dumps(manifest), "package/bin/pnpm.cjs": "console.log('ran')"})
    dist = {"tarball": mirror.url + "pnpm/-/pnpm-10.0.0.tgz", "shasum": hashlib.sha1(archive).hexdigest()}
    listing = {"name": "pnpm", "dist-tags": {"latest": "10.0.0"}, "versions": {"10.0.0": manifest | {"dist": dist}}}
    mirror.put("pnpm/-/pnpm-10.0.0.tgz", archive)
    for path, document in (("", listing), ("/latest", release := listing["versions"]["10.0.0"]), ("/10.0.0", release)):
        mirror.put(f"pnpm{path}", json.dumps(document).encode(), "application/json")
    world.env |= {"COREPACK_NPM_REGISTRY": mirror.url.rstrip("/"), "COREPACK_INTEGRITY_KEYS": "0"}
    same_work(world, rule("npm", mirror), "echo {} > package.json", f"{MODULES}/corepack/dist/corepack.js pnpm > out")
    assert (world.home / "app/out").read_text() == "ran\n" and "/repo/pnpm/latest" in mirror.origin.targets


@pytest.fixture
def index(world, mirror):
    for name, needs in (("left", ""), ("base", ""), ("top", "base")):
        mirror.pypi(name, "1.0", needs)
    world.write("app/pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n')
    return mirror.url + "simple"


def test_pip(world, mirror, index):
    world.write(".config/pip/pip.conf", f"[global]\nindex-url = {index}")
    pip = "/usr/bin/python3 -m pip install --no-compile --target site"
    same_work(world, rule("pypi", mirror), f"{pip} left", f"{pip} top")


@pytest.mark.parametrize("slash", ["", "/"])
def test_uv(world, mirror, index, slash):
    world.write(".config/uv/uv.toml", f'[[index]]\nurl = "{index}{slash}"\ndefault = true')
    same_work(world, rule("pypi", mirror), "uv add left", "uv sync --locked; uv add top", r"\.pyc$")
    install_from_lockfile(world, "pypi", mirror, "uv.lock", "uv sync --locked", "app/.venv", ".cache")


@pytest.mark.heavy
def test_poetry_with_pypis_own_api(world):
    pypi, store = Mirror(world, "pypi.org", "/"), Mirror(world, "files.pythonhosted.org", "/")
    for name, needs in (("left", []), ("base", []), ("top", ["base"])):
        url = pypi.pypi(name, "1.0", "".join(needs), store=store)
        wheel = store.files[url.removeprefix(store.url[:-1])][0]
        file = {"filename": url.rpartition("/")[2], "url": url, "packagetype": "bdist_wheel", "size": len(wheel)}
        info = {"name": name, "version": "1.0", "summary": "", "requires_dist": needs, "requires_python": None}
        release = {"info": info | {"yanked": False}, "urls": [file | {"digests": {"sha256": sha256(wheel)}}]}
        pypi.put(f"pypi/{name}/1.0/json", json.dumps(release).encode(), "application/json")
    world.write("app/pyproject.toml", '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.11"\n')
    world.env |= {"POETRY_VIRTUALENVS_IN_PROJECT": "true", "POETRY_KEYRING_ENABLED": "false"}
    same_work(world, "allow: ['packages:pypi']", "poetry add left", "poetry add top", r"\.pyc$")
    run(world, "rm", "-rf", "app/.venv", ".cache")
    fenced(world, "allow: [{packages: pypi, lockfile: app/poetry.lock}]", "poetry install --no-root")


@pytest.mark.parametrize("client", ["micromamba", heavy("pixi")])
def test_conda(world, mirror, client):
    records = {}
    for name, needs in (("left", []), ("base", []), ("top", ["base"])):
        about = {"name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": needs, "subdir": "noarch"}
        archive = tar({"info/index.json": json.dumps(about), "info/files": name, name: name}, "w:bz2")
        records[f"{name}-1.0-0.tar.bz2"] = {**about, "sha256": sha256(archive), "size": len(archive)}
        mirror.put(f"noarch/{name}-1.0-0.tar.bz2", archive)
    mirror.put("noarch/repodata.json", json.dumps({"info": {"subdir": "noarch"}, "packages": records}).encode())
    if client == "pixi":
        world.write("app/pixi.toml", f'[workspace]\nchannels = ["{mirror.url}"]\nplatforms = ["linux-64"]\n')
        first, job = "pixi add left", "pixi add top"
    else:
        world.write(".condarc", f"channels: ['{mirror.url}']")
        program = shutil.copy(shutil.which("micromamba"), world.home)
        first, job = f"{program} create -y -p ./env left", f"{program} install -y -p ./env top"
    same_work(world, rule("conda", mirror), first, job, "conda-meta/history")


def test_cargo(world, mirror):
    for name, needs in (("left", ""), ("base", ""), ("upper", "base")):
        mirror.cargo(name, "1.0.0", needs)
    source = f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{mirror.url}"\n'
    world.write(".cargo/config.toml", source)
    world.write("app/Cargo.toml", '[package]\nname = "app"\nversion = "1.0.0"\n[dependencies]\nleft = "1"\n')
    world.write("app/src/lib.rs", "")
    world.env["CARGO_TARGET_DIR"] = str(world.home / "target")
    same_work(world, rule("cargo", mirror), "cargo check", "echo 'upper = \"1\"' >> Cargo.toml; cargo check")
    install_from_lockfile(world, "cargo", mirror, "Cargo.lock", "cargo fetch --locked", ".cargo/registry")


def test_go(world, mirror):
    for name, needs in (("left", ""), ("base", ""), ("Acme/top", "code.test/base")):
        mirror.go(f"code.test/{name}", "v1.0.0", needs)
    world.env |= {"GOPROXY": mirror.url, "GONOSUMDB": "code.test", "GOFLAGS": "-modcacherw"}
    world.write("app/go.mod", "module app\ngo 1.19")
    use = "echo 'package app; import _ \"code.test/{}/sub\"' > {}.go; go mod tidy; go build"
    same_work(world, rule("go", mirror), use.format("left", "a"), use.format("Acme/top", "b"))
    install_from_lockfile(world, "go", mirror, "go.sum", "go build", "go")


def coordinates(name):
    return f"<groupId>test.acme</groupId><artifactId>{name}</artifactId><version>1.0</version>"


@pytest.fixture
def jars(world, mirror):
    for name, needs in (("left", ""), ("base", ""), ("top", f"<dependency>{coordinates('base')}</dependency>")):
        pom = f"<project><modelVersion>4.0.0</modelVersion>{coordinates(name)}<dependencies>{needs}</dependencies>"
        for kind, data in (("pom", f"{pom}</project>".encode()), ("jar", zipped({name: ""}))):
            mirror.put(f"test/acme/{name}/1.0/{name}-1.0.{kind}", data)
            mirror.put(f"test/acme/{name}/1.0/{name}-1.0.{kind}.sha1", hashlib.sha1(data).hexdigest().encode())
    store = ["-keystore", world.home / "own.jks", "-storepass", "made-up", "-storetype", "JKS"]
    run(world, "keytool", "-importcert", "-noprompt", "-file", world.authority.certificate, *store)
    world.env["JAVA_TOOL_OPTIONS"] = f"-Djavax.net.ssl.trustStore={world.home}/own.jks"


def test_maven(world, mirror, jars):
    mirror.put("org/codehaus/plexus/plexus-utils/1.1/plexus-utils-1.1.jar", zipped({"a": ""}))
    own = f"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>{mirror.url}</url></mirror>"
    world.write(".m2/settings.xml", f"<settings><mirrors>{own}</mirrors></settings>")
    pom = f"<project><modelVersion>4.0.0</modelVersion>{coordinates('app')}<packaging>pom</packaging></project>"
    world.write("app/pom.xml", pom)
    use = "mkdir -p .mvn; echo '<extensions><extension>{}</extension></extensions>' > .mvn/extensions.xml; "
    use += "mvn -B -Dmaven.repo.local=$PWD/repository validate"
    same_work(world, rule("maven", mirror), use.format(coordinates("left")), use.format(coordinates("top")), "_remote")


@pytest.mark.heavy
def test_gradle(world, mirror, jars):
    script = f"""repositories {{ maven {{ url = '{mirror.url}' }} }}
        configurations {{ libs }}
        dependencies {{ libs "test.acme:$library:1.0" }}
        dependencyLocking {{ lockAllConfigurations() }}
        tasks.register('fetch', Copy) {{ from configurations.libs; into 'libs' }}"""
    world.write("app/build.gradle", script)
    use = "gradle --no-daemon --project-cache-dir ../cache --no-problems-report --write-locks fetch -Plibrary="
    same_work(world, rule("maven", mirror), use + "left", use + "top")


def test_bundler(world, mirror):
    (tree := world.home / "tree/gems").mkdir(parents=True)
    for name, needs in (("left", ""), ("base", ""), ("top", "base")):
        fields = f"s.name='{name}'; s.version='1.0'; s.summary='x'; s.author='none'; s.files=['a.gemspec']; "
        world.write("a.gemspec", f"Gem::Specification.new {{|s| {fields}{needs and 's.add_dependency(%(base))'}}}")
        run(world, "gem", "build", "-q", "a.gemspec", "-o", tree / f"{name}-1.0.gem")
    run(world, "gem", "generate_index", "-q", "-d", "tree")
    for path in filter(lambda path: path.is_file(), tree.parent.rglob("*")):
        mirror.put(str(path.relative_to(tree.parent)), path.read_bytes())
    world.write("app/Gemfile", f"source '{mirror.url}'\ngem 'left'\n")
    world.env["BUNDLE_PATH"] = "vendor"
    same_work(world, rule("rubygems", mirror), "bundle install", "bundle add top")
    install_from_lockfile(world, "rubygems", mirror, "Gemfile.lock", "bundle install", "app/vendor", ".bundle", ".gem")


def test_apt_with_a_vendors_file_names(world, mirror):
    packages = ""
    for name in ("left", "logtool"):
        control = f"Package: {name}\nVersion: 8.1.0\nArchitecture: all\nMaintainer: none\nDescription: x\n"
        world.write(f"{name}/DEBIAN/control", control)
        run(world, "dpkg-deb", "-b", name, "made.deb")
        mirror.put(path := f"pool/main/l/{name}/{name}-8.1.0-all.deb", data := (world.home / "made.deb").read_bytes())
        packages += f"{control}Filename: {path}\nSize: {len(data)}\nSHA256: {sha256(data)}\n\n"
    for path in ("Packages", "./Packages"):
        mirror.put(path, packages.encode())
    for folder in ("var/lib/apt/lists", "var/cache/apt/archives", "etc/apt/preferences.d", "etc/apt/apt.conf.d"):
        (world.home / "root" / folder).mkdir(parents=True)
    world.write("root/var/lib/dpkg/status", "")
    world.write("root/etc/apt/sources.list", "deb [trusted=yes] http://mirror.test/repo ./")
    world.env["APT_CONFIG"] = str(world.write("apt.conf", f'Dir "{world.home}/root";'))
    use = "apt-get update; apt-get download "
    same_work(world, "allow: ['packages:apt']", use + "left", use + "logtool")


def test_git_with_lfs_and_submodules(world):
    forge = GitServer(world, "git.test", "acme/app", "acme/library")
    world.env |= dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-01T00:00:00Z")
    first = """git lfs install --skip-repo; git init -q --separate-git-dir ../app.git
        git remote add origin https://git.test/acme/app.git; git pull -q origin main
        git clone -q https://git.test/acme/app.git ../other; cd ../other
        git submodule -q add https://git.test/acme/library.git; git lfs track '*.bin'; echo large > one.bin
        git add -A; git commit -qm More; git push -q"""
    job = """git pull -q origin main; git submodule -q update --init; echo larger > two.bin; git add -A
        git commit -qm Work; git push -q origin HEAD:agent/work; git ls-remote -q > remote"""
    same_work(world, "allow: [{git: git.test/acme/*, push: refs/heads/agent/*}]", first, job)
    assert (world.home / "app/one.bin").read_text() == "large\n" and len(forge.objects) == 2


def test_ssh(world):
    servers.sshd(world)
    use = "ssh -i ../user -o UserKnownHostsFile=../known tester@ok.test echo {0} > {0}"
    same_work(world, "allow: [{host: 'ok.test:22', tunnel: tcp}]", use.format("one"), use.format("two"))


def test_boto3_checks_the_sum_of_a_compressed_object(world):
    body = gzip.compress(b" ".join(b"%d" % (number * number) for number in range(50_000)), 9)
    check = base64.b64encode(zlib.crc32(body).to_bytes(4, "big")).decode()
    fields = f"Content-Encoding: gzip\nx-amz-checksum-crc32: {check}"
    world.origin("s3.eu-west-1.api.aws", handler=lambda request: request.reply(body, fields=fields))
    world.env |= {"AWS_ACCESS_KEY_ID": "AKIAMADEUP0123456789", "AWS_SECRET_ACCESS_KEY": "made-up" * 6}
    program = """import boto3, sys
        s3 = boto3.client("s3", "eu-west-1", endpoint_url="https://s3.eu-west-1.api.aws")
        open(sys.argv[1], "wb").write(s3.get_object(Bucket="data", Key=sys.argv[1])["Body"].read())"""
    world.write("get.py", program.replace("        ", ""))
    use = f"{INSTALLED}/bin/python ../get.py "
    same_work(world, "allow: [s3.eu-west-1.api.aws]", use + "one", use + "two", flags=["--credential=aws"])


@pytest.mark.heavy
def test_huggingface_hub_follows_a_signed_redirect(world):
    data = b"weights" * 1000

    def hub(request):
        name = request.target.rpartition("/")[2]
        fields = f'X-Repo-Commit: {"a" * 40}\nX-Linked-Etag: "{sha256(name.encode())}"\nX-Linked-Size: {len(data)}\n'
        request.reply(b"", "302 Found", f"{fields}Location: https://cdn.test/{name}?Signature=abc%7Edef0123456789")

    world.origin("huggingface.co", handler=hub)
    world.origin("cdn.test", handler=lambda request: request.reply(data))
    world.env["HF_TOKEN"] = "hf_made-up-0123456789"
    fetch = "import huggingface_hub as h, sys; h.hf_hub_download('acme/model', sys.argv[1], local_dir='.')"
    use = f'{HEAVY}/bin/python -c "{fetch}" '
    policy = "allow: [{host: huggingface.co, methods: GET, redirects_to: cdn.test}]"
    same_work(world, policy, use + "one.bin", use + "two.bin", r"\.metadata$", ["--credential=huggingface"])


def test_ssh_reads_roots_configuration_for_an_ordinary_user(world):
    """It needs two real users, and so must be run as root."""
    isolation.system("mount", "-n", "-t", "tmpfs", "-o", "mode=0755", "world", "/etc/ssh/ssh_config.d")
    Path("/etc/ssh/ssh_config.d/site.conf").write_text("Host short\n  HostName long.test\n")
    program = shutil.copy(world.outgate_path, world.root)
    run(world, "chown", "-R", "1000:1000", world.root)
    as_tester = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"]
    assert "hostname long.test\n" in run(world, *as_tester, program, "run", "--", "ssh", "-G", "short")
