"""`lockfile` in each format. tests/interop/test_same_work.py has files that the clients themselves wrote."""

import pytest

FILES = {
    "uv.lock": (
        "pypi",
        'version = %s\nrequires-python = ">=3"\n[[package]]\nname = "left"\nversion = "1.0.0"\n'
        'source = { registry = "https://mirror.test/" }\n'
        '[[package]]\nname = "mine"\nversion = "1.0.0"\nsource = { editable = "." }\n',
        "1",
    ),
    "poetry.lock": ("pypi", '[[package]]\nname = "Left"\nversion = "1.0.0"\n[metadata]\nlock-version = "%s"\n', "2.1"),
    "pnpm-lock.yaml": ("npm", "lockfileVersion: '%s'\npackages:\n  left@1.0.0:\n    resolution: {}\n", "9.0"),
    "yarn.lock": ("npm", '# yarn lockfile v%s\n\n"mine@npm:left@^1":\n  version "1.0.0"\n', "1"),
    "berry.lock": ("npm", '__metadata:\n  version: %s\n"left@npm:^1":\n  resolution: "left@npm:1.0.0"\n', "8"),
    "Cargo.lock": (
        "cargo",
        'version = %s\n[[package]]\nname = "left"\nversion = "1.0.0"\nsource = "sparse+https://mirror.test/"\n'
        '[[package]]\nname = "mine"\nversion = "1.0.0"\n',
        "4",
    ),
    "go.sum": ("go", "a.test/left v1.0.0 h1:AA=\na.test/left v1.0.0/go.mod h1:AA=%s\n", ""),
    "Gemfile.lock": ("rubygems", "GEM\n  specs:\n    left (1.0.0)\n      mine (>= 0)\n\nDEPENDENCIES\n  left%s\n", ""),
}
PATHS = {
    "pypi": "simple/{0}/{0}-{1}.tar.gz",
    "npm": "{0}/-/{0}-{1}.tgz",
    "cargo": "crates/{0}/{1}/download",
    "go": "a.test/{0}/@v/v{1}.zip",
    "rubygems": "gems/{0}-{1}.gem",
}


def check(world, name, data, *words):
    (world.home / name).write_bytes(data)
    rule = f"{{packages: {FILES[name][0]}, registry: 'https://mirror.test/', lockfile: {name}}}"
    return world.outgate("check", world.write("policy.yaml", f"allow: [{rule}]"), *words)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("name", FILES)
def test_only_what_is_locked_may_be_fetched(world, name, saved):
    kind, text, version = FILES[name]

    def verdict(*package):
        url = "https://mirror.test/" + PATHS[kind].format(*package)
        return check(world, name, saved(text % version), "--request", url)

    assert verdict("left", "1.0.0").status in (0, 3)
    for package in (("left", "1.0.1"), ("mine", "1.0.0")):
        assert "is not in the lockfile" in verdict(*package).stdout


@pytest.mark.parametrize("name", [name for name in FILES if FILES[name][2]])
def test_an_unknown_version_is_named(world, name):
    done = check(world, name, (FILES[name][1] % "77").encode())
    assert done.status == 2 and name in done.stderr and "`77`" in done.stderr


@pytest.mark.parametrize("name", FILES)
def test_a_merge_conflict_is_an_error(world, name):
    _, text, version = FILES[name]
    done = check(world, name, (text % version + "<<<<<<< HEAD\n=======\n>>>>>>> other\n").encode())
    assert done.status == 2 and name in done.stderr


def test_keys_that_are_nested_without_end_are_an_error(world):
    done = check(world, "uv.lock", b"version = 1\n" + b'"=".' * 200_000 + b"a = 1\n")
    assert done.status == 2 and "nested too deeply" in done.stderr


@pytest.mark.parametrize(
    "name, text",
    [
        ("yarn.lock", '# yarn lockfile v1\n"left@file:./left":\n  version "1.0.0"\n'),
        ("pnpm-lock.yaml", "lockfileVersion: '9.0'\npackages:\n  left@https://a.test/left.tgz:\n    version: 1.0.0\n"),
    ],
)
def test_a_package_from_elsewhere_does_not_open_the_registrys(world, name, text):
    done = check(world, name, text.encode(), "--request", "https://mirror.test/left/-/left-1.0.0.tgz")
    assert "is not in the lockfile" in done.stdout
