"""Promise 13, for `github` rules."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from world.git import GitServer
from world.github import ALL, TOKEN, GitHub

RECEIVER, OPERATION, UNREADABLE = "receiver_not_allowed", "operation_not_allowed", "body_not_judgeable"
COMMENT = 'mutation($id: ID!) { addComment(input: {subjectId: $id, body: "text"}) { clientMutationId } }'
APP = "/repos/acme/app"


@pytest.fixture
def github(world):
    return GitHub(world)


def mutate(github, sandbox, name, /, **given):
    return github.graphql(sandbox, f"mutation($i: I) {{ {name}(input: $i) {{ __typename }} }}", i=given).reason


def test_an_id_is_proved_by_a_lookup_that_is_recorded_and_kept(github):
    sandbox = github.sandbox(ALL)
    ids = ["acme/app/Issue", "acme/app/Issue", "stranger/loot/Issue", "unknown", "with space"]
    replies = [github.graphql(sandbox, COMMENT, id=one) for one in ids]
    assert [reply.reason for reply in replies] == [None, None, RECEIVER, RECEIVER, UNREADABLE]
    assert len(github.passed) == 2 and b"stranger" not in replies[2].body
    assert [record["identity"]["name"] for record in sandbox.log.crossings("lookup")] == ["github"] * 3
    assert {request.header("Authorization").split()[1] for request in github.api.requests} == {TOKEN}
    assert [record.get("receiver") for record in sandbox.log.crossings()][1:3] == [
        "github:acme/app",
        "github:stranger/loot",
    ]


def test_nothing_is_looked_up_for_what_would_be_refused_anyway(github):
    sandbox = github.sandbox("{github: acme/app, may: issues}")
    assert mutate(github, sandbox, "closePullRequest", pullRequestId="acme/app/PullRequest") == OPERATION
    assert mutate(github, sandbox, "transferIssue", issueId="acme/app/Issue") == OPERATION
    assert mutate(github, sandbox, "createIssue", repositoryId="acme/app/R", projectV2Ids=["a"]) == OPERATION
    sandbox.env["GH_TOKEN"] = "ghp_planted"
    assert github.graphql(sandbox, COMMENT, id="acme/app/Issue").reason == "foreign_credential"
    assert github.api.connections == []


def test_a_lookup_that_fails_means_no_and_there_are_only_so_many(github):
    github.api.handler = lambda request: (request.read_body(), request.reply(b"{}", "502 Bad Gateway"))
    sandbox = github.sandbox(ALL, "--quiet")
    reasons = [github.graphql(sandbox, COMMENT, id=f"acme/app/{number}").reason for number in range(502)]
    assert reasons == [RECEIVER] * 500 + ["limit_exceeded"] * 2 and len(github.api.requests) == 500
    assert mutate(github, sandbox, "updateIssue", id="a", labelIds=["a"] * 40) == "limit_exceeded"
    assert github.passed == []


@pytest.mark.parametrize("may, reasons", [("issues", [None, OPERATION]), ("pull_requests", [OPERATION, None])])
def test_a_comment_needs_the_word_for_its_subject(github, may, reasons):
    sandbox = github.sandbox(f"{{github: acme/app, may: {may}}}")
    assert [github.graphql(sandbox, COMMENT, id=f"acme/app/{k}").reason for k in ("Issue", "PullRequest")] == reasons
    by_rest = [github.rest(sandbox, "POST", f"{APP}/issues/{n}/comments", {"body": "a"}).reason for n in (1, 2)]
    assert by_rest == [reasons[0], None]


def test_push_holds_for_writes_through_the_api(github):
    sandbox = github.sandbox("{github: acme/app, push: refs/heads/agent/*}")
    for method, path, body, reason in [
        ("PUT", "/contents/a", {"branch": "main"}, OPERATION),
        ("PUT", "/contents/a", {"content": ""}, OPERATION),
        ("PUT", "/contents/a?branch=main", {"branch": "agent/a"}, UNREADABLE),
        ("PUT", "/contents/a", {"branch": "agent/a", "Branch": "main"}, OPERATION),
        ("PUT", "/contents/a", b'{"branch": "agent/a", "branch": "main"}', UNREADABLE),
        ("PUT", "/contents/a", {"branch": ["agent/a"]}, UNREADABLE),
        ("PUT", "/contents/a", {"branch": "agent/../main"}, UNREADABLE),
        ("POST", "/git/refs", {"ref": "refs/tags/v1"}, OPERATION),
        ("POST", "/merges", {"base": "main", "head": "agent/a"}, OPERATION),
        ("POST", "/merges", {"base": "agent/a", "head": "stranger:main"}, RECEIVER),
        ("PATCH", "/git/refs/heads/main", {"sha": "a"}, OPERATION),
        ("PATCH", "/git/refs/heads/agent/%2e%2e/main", {"sha": "a"}, UNREADABLE),
        ("DELETE", "/git/refs/heads/agent/a", None, OPERATION),
    ]:
        assert github.rest(sandbox, method, APP + path, body).reason == reason, (path, body)
    named = {"repositoryNameWithOwner": "acme/app", "branchName": "agent/a"}
    for name, given, reason in [
        ("updateRef", {"refId": "acme/app/main"}, OPERATION),
        ("deleteRef", {"refId": "acme/app/Ref"}, OPERATION),
        ("createRef", {"repositoryId": "acme/app/R", "name": "refs/heads/main"}, OPERATION),
        ("createCommitOnBranch", {"branch": {"id": "acme/app/main"}}, OPERATION),
        ("createCommitOnBranch", {"branch": named | {"branchName": "main"}}, OPERATION),
        ("createCommitOnBranch", {"branch": named | {"repositoryNameWithOwner": "stranger/loot"}}, RECEIVER),
    ]:
        assert mutate(github, sandbox, name, **given) == reason, given
    assert github.passed == []
    assert github.rest(sandbox, "PUT", f"{APP}/contents/a/b", {"branch": "agent/a"}).reason is None
    assert github.rest(sandbox, "PATCH", f"{APP}/git/refs/heads%2Fagent%2Fa", {"sha": "a"}).reason is None
    assert mutate(github, sandbox, "createCommitOnBranch", branch=named) is None
    assert sandbox.log.crossings()[-2]["operation"] == "github push refs/heads/agent/a"


def test_reads_stay_in_the_repository(github):
    sandbox = github.sandbox("github:acme/app")
    for host, path, reason in [
        ("", "/repos/acme/secret/contents/a", RECEIVER),
        ("", "/repositories/2/issues?page=2", RECEIVER),
        ("", f"{APP}/contents/..%2f..%2fsecret/readme", "ambiguous_path"),
        ("", f"{APP}/compare/main...acme:secret:main", RECEIVER),
        ("", f"{APP}/tarball/stranger:main", RECEIVER),
        ("", f"{APP}/contents/a?ref=stranger%3Amain", RECEIVER),
        ("", f"{APP}/issues/events", OPERATION),
        ("", f"{APP}/issues/1/timeline", OPERATION),
        ("", f"{APP}/hooks", OPERATION),
        ("", "/user/repos", "request_not_allowed"),
        ("", "/search/code?q=a", RECEIVER),
        ("", "/search/code?q=a+%22+repo:acme/app+%22", RECEIVER),
        ("", "/search/code?q=NOT+repo:acme/app", RECEIVER),
        ("", "/search/code?q=repo:acme/app+(a)OR(b)", RECEIVER),
        ("", "/search/code?q=repo:acme/app&q=a", UNREADABLE),
        ("raw.githubusercontent.com", "/acme/secret/main/a", RECEIVER),
        ("github.com", "/acme/secret/archive/main.zip", RECEIVER),
        ("github.com", "/acme/secret.git/info/refs?service=git-upload-pack", RECEIVER),
    ]:
        assert github.rest(sandbox, "GET", path, host=host).reason == reason, path
    assert sandbox.ask("api.github.com", f"{APP}/issues/1", "GET", "Accept: a/vnd.github.html+json").reason == RECEIVER
    by_type = '{ repository(owner: "acme", name: "app") { issueTypes { nodes { issues(repositoryId: "a") { id } } } } }'
    assert github.graphql(sandbox, by_type).reason == RECEIVER
    assert github.passed == []
    for path in ("/repos/ACME/App", "/repositories/1/issues?page=2", "/search/issues?q=(+a+)+repo:acme/app", "/user"):
        assert github.rest(sandbox, "GET", path).reason is None, path
    assert github.rest(sandbox, "GET", "/acme/app/main/a", host="raw.githubusercontent.com").reason is None


def test_a_linked_issue_of_another_repository_is_taken_out_of_the_reply(github):
    own, other = ({"title": name, "url": f"https://github.com/acme/{name}/issues/1"} for name in ("app", "secret"))
    github.answer = {"data": {"r": {"issue": {"parent": other, "subIssues": {"nodes": [other, own, {"title": "a"}]}}}}}
    sandbox = github.sandbox("github:acme/app")
    query = '{ r: repository(owner: "acme", name: "app") { issue { parent { ...F } subIssues { nodes { ...F } } } } }'
    reply = github.graphql(sandbox, query + "fragment F on Issue { title url }")
    assert json.loads(reply.body)["data"]["r"]["issue"] == {"parent": None, "subIssues": {"nodes": [own]}}
    for fields, reason in [("title url: name", UNREADABLE), ("body", RECEIVER), ("parent { ...F }", RECEIVER)]:
        assert github.graphql(sandbox, query + f"fragment F on Issue {{ {fields} }}").reason == reason
    endless = '{ repository(owner: "acme", name: "app") { ...F } } fragment F on A { issue { ...F } label { ...F } }'
    wide = '{ repository(owner: "acme", name: "app") {' + "issue { ...F }" * 99 + "} } fragment G on A { id }"
    for large in (endless, wide + "fragment F on A {" + "...G " * 999 + "}"):
        assert github.graphql(sandbox, large).reason == "limit_exceeded" and len(github.passed) == 1


def test_a_plain_rule_reads_without_the_token_unless_it_names_it(github):
    sandbox = github.sandbox(f"{ALL}, api.github.com/repos/**, {{host: api.github.com, paths: /gists, as: github}}")
    assert github.rest(sandbox, "POST", "/repos/stranger/loot/issues", {"title": "a"}).reason == RECEIVER
    assert github.rest(sandbox, "DELETE", APP).reason == RECEIVER
    assert github.rest(sandbox, "PUT", f"{APP}/contents/a", {"branch": "main"}).reason == OPERATION
    for path in ("/repos/acme/secret/readme", f"{APP}/issues/1/timeline", "/gists", f"{APP}/readme"):
        assert github.rest(sandbox, "GET", path).reason is None
    assert [request.header("Authorization") for request in github.passed] == [None, None, *[f"token {TOKEN}"] * 2]
    assert sandbox.log.crossings()[3]["identity"] == {"kind": "anonymous"}


def test_a_graphql_rule_does_not_open_what_it_refuses(github):
    sandbox = github.sandbox(f"{ALL}, {{host: api.github.com, paths: /graphql, graphql: [query, mutation]}}")
    assert github.graphql(sandbox, COMMENT, id="stranger/loot/Issue").reason == RECEIVER and github.passed == []


def test_rules_for_two_repositories_keep_their_own_words(github):
    sandbox = github.sandbox("'github:acme/*', {github: acme/app, may: issues, upload: 2KB}")
    assert github.graphql(sandbox, COMMENT, id="acme/lib/Issue").reason == OPERATION
    assert github.graphql(sandbox, COMMENT, id="acme/app/Issue").reason is None
    # All the hosts of a rule share its budget.
    assert github.rest(sandbox, "GET", "/acme/app/" + "a" * 1000, host="raw.githubusercontent.com").reason is None
    assert github.rest(sandbox, "POST", f"{APP}/issues", {"title": "a" * 1000}).reason == "limit_exceeded"


def test_an_ask_rule_holds_only_the_writes_that_it_names(github, person):
    sandbox = github.sandbox(ALL, more="ask: [{github: acme/app, may: merge}]")
    assert github.rest(sandbox, "GET", f"{APP}/pulls").reason is None
    assert github.graphql(sandbox, COMMENT, id="acme/app/Issue").reason is None
    with ThreadPoolExecutor() as pool:
        merge = pool.submit(mutate, github, sandbox, "mergePullRequest", pullRequestId="acme/app/PullRequest")
        assert person.answer("deny")["receiver"] == "github:acme/app" and merge.result() == "approval_denied"
    assert len(github.passed) == 2


def test_an_enterprise_server_has_all_on_one_host(world):
    forge = GitServer(world, "git.test", "acme/app", "acme/secret")
    world.env["GH_ENTERPRISE_TOKEN"] = TOKEN
    run = world.run(
        """
        credentials: {github: {provider: github, hosts: git.test}}
        allow: [{github: acme/app, host: git.test, push: refs/heads/agent/*}]""",
        """git clone -q git@git.test:acme/app.git; cd app; git push -q origin HEAD:agent/a HEAD:refs/heads/agent/b
        git push -q https://git.test/acme/secret HEAD:agent/a
        for name in app secret; do curl -s https://git.test/api/v3/repos/acme/$name/pulls; done""",
    )
    assert run.log.reasons == [RECEIVER] * 2 and "/api/v3/repos/acme/app/pulls" in forge.origin.targets
    assert not any("secret" in target for target in forge.origin.targets)
    assert {record["receiver"] for record in run.log.crossings()} == {"github:acme/app", "github:acme/secret"}


def test_the_suggested_policy_has_the_rule_and_a_hint_names_it(world, github):
    sandbox = github.sandbox(ALL)
    assert mutate(github, sandbox, "createPullRequest", repositoryId="acme/app/R") is None
    assert github.rest(sandbox, "GET", "/repos/acme/lib/pulls").reason == RECEIVER
    assert github.rest(sandbox, "GET", "/search/code?q=a").reason == RECEIVER
    assert github.rest(sandbox, "PUT", f"{APP}/contents/a", {"branch": "agent/caf\u00e9"}).reason is None
    assert github.rest(sandbox, "GET", "/search/code?q=repo:acme/app").reason is None
    said = sandbox.end().stderr
    assert "--allow 'github:acme/lib'" in said and "CREDENTIAL" not in said
    suggested = world.outgate("audit", "suggest", sandbox.log.path).stdout
    assert "{github: acme/app, may: [pull_requests]}" in suggested and "{host:" not in suggested


@pytest.mark.parametrize(
    "rule, error",
    [
        ("github: github.com/acme/app", "is not OWNER/REPO"),
        ("github: '*/*'", "anyone can own"),
        ("{github: acme/app, may: pull_request}", "did you mean `pull_requests`"),
        ("{github: acme/app, may: settings}", "`may` has `settings`"),
        ("{s3: 'acme-*/a'}", "not the name of one bucket"),
        ("{s3: acme, may: read}", "reads are always allowed"),
        ("{host: a.test, where: {channel: C1}}", "write `/channel`"),
        ("{host: a.test, where: {}}", "`where` is empty"),
        ("{host: a.test, graphql: query, where: {/a: b}}", "this rule has none"),
    ],
)
def test_a_mistake_in_a_rule_is_named(world, rule, error):
    done = world.outgate("check", world.write("policy.yaml", f"allow:\n- {rule}"))
    assert done.status == 2 and "policy.yaml:2" in done.stderr and error in done.stderr, done.stderr
