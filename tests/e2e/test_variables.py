"""Outgate sets only what a client needs, spelt as the user spelt it."""

import pytest

INDEX = "https://mirror.test/simple"


@pytest.mark.parametrize(
    "rule, own, locked, expected",
    [
        ("", None, None, None),
        ("", "https://other.test/simple", None, "https://pypi.org/simple"),
        ("https://mirror.test/", None, None, INDEX),
        (INDEX, None, None, INDEX),
        (INDEX + "/", None, None, INDEX + "/"),
        (INDEX + "/", INDEX, None, INDEX),
        (INDEX, None, INDEX + "/", INDEX + "/"),
        (INDEX, "https://other.test/simple", "https://other.test/simple", INDEX),
    ],
)
def test_the_spelling_of_uvs_index(world, rule, own, locked, expected):
    world.env |= {"UV_DEFAULT_INDEX": own} if own else {}
    world.write("uv.lock", f'source = {{ registry = "{locked}" }}')
    sandbox = world.sandbox("allow: [{packages: pypi, %s}]" % (rule and f"registry: '{rule}'"))
    assert sandbox.env.get("UV_DEFAULT_INDEX") == expected


@pytest.mark.parametrize("own, expected", [(INDEX, None), ("https://other.test/simple", INDEX)])
def test_uv_is_not_told_what_its_own_settings_say(world, own, expected):
    world.write("pyproject.toml", f'[[tool.uv.index]]\nurl = "{own}"\ndefault = true')
    assert world.sandbox(f"allow: [{{packages: pypi, registry: '{INDEX}'}}]").env.get("UV_DEFAULT_INDEX") == expected


def test_yarns_variable_is_changed_only_if_the_user_has_it(world):
    assert not [name for name in world.sandbox(None).env if "YARN" in name]
    world.env["YARN_CA_FILE_PATH"] = "/company.pem"
    env = world.sandbox(None).env
    assert env["YARN_CA_FILE_PATH"] == env["SSL_CERT_FILE"]


def test_keep_env_leaves_a_variable_alone_unless_it_holds_a_secret(world):
    world.env["GH_TOKEN"] = "ghp_made-up-0123456789"
    env = world.sandbox(None, "--credential=github", "--keep-env=JAVA_TOOL_OPTIONS", "--keep-env=GH_TOKEN").env
    assert "JAVA_TOOL_OPTIONS" not in env and world.env["GH_TOKEN"] not in str(env)


@pytest.mark.parametrize("second, alias", [("https://a.test/c/two", "https://a.test/c"), ("https://b.test/two", None)])
def test_condas_alias_is_set_only_if_it_fits_every_channel(world, second, alias):
    sandbox = world.sandbox(f"allow: [{{packages: conda, registry: ['https://a.test/c/one', '{second}']}}]")
    assert sandbox.env.get("CONDA_CHANNEL_ALIAS") == alias


def test_githubs_variable_for_a_companys_own_server(world):
    world.env |= {"GH_ENTERPRISE_TOKEN": "ghp_made-up-for-the-company", "GITHUB_ENTERPRISE_TOKEN": "ghp_another"}
    api = world.origin("git.test")
    sandbox = world.sandbox("credentials: {hub: {provider: github, hosts: git.test}}\nallow: [git.test]")
    sandbox.ask("git.test", fields=f"Authorization: token {sandbox.env['GH_ENTERPRISE_TOKEN']}")
    assert api.requests[0].header("Authorization") == "token ghp_made-up-for-the-company"
    assert "ghp_another" not in str(sandbox.env) and "company" not in str(sandbox.env)
