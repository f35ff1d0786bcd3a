"""`graphql` and `mcp_tools`. The grammar's own cases are unit tests."""

import gzip
import json

import pytest

JSON = "Content-Type: application/json"


def test_a_refused_mutation_never_arrives(world):
    api = world.origin("api.test")
    sandbox = world.sandbox("allow: [{host: api.test, paths: /graphql, graphql: [query, 'mutation:createIssue']}]")
    both = "query A { me } mutation B { createIssue: deleteRepo }"
    for call in ({"query": both, "operationName": "B"}, [{"query": "{ me }"}, {"query": "mutation { deleteRepo }"}]):
        reply = sandbox.ask("api.test", "/graphql", "POST", JSON, json.dumps(call).encode())
        assert reply.reason == "operation_not_allowed" and b"deleteRepo" in reply.body
    assert sandbox.ask("api.test", "/graphql?query=mutation%7BdeleteRepo%7D").reason == "operation_not_allowed"
    assert api.connections == []
    for call in ({"query": both, "operationName": "A"}, {"query": "mutation { a: createIssue { id } }"}):
        assert sandbox.ask("api.test", "/graphql", "POST", JSON, json.dumps(call).encode()).status == 200
    assert [record["operation"] for record in sandbox.log.select(kind="http", verdict="allow")] == [
        "query",
        "mutation createIssue",
    ]


def call(name):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}


def test_tools_are_judged_in_batches_too(world):
    server = world.origin("mcp.test")
    sandbox = world.sandbox("allow: [{host: mcp.test, paths: /mcp, mcp_tools: [search, 'read_*']}]")

    def reason(message, fields=JSON):
        return sandbox.ask("mcp.test", "/mcp", "POST", fields, json.dumps(message).encode()).reason

    assert (
        reason(call("delete"))
        == reason([call("search"), call("delete")])
        == reason(call(None))
        == "operation_not_allowed"
    )
    assert reason(call("search"), "Mcp-Method: tools/call\nMcp-Name: delete") == "operation_not_allowed"
    assert (
        reason({**call("search"), "param\u017f": {"name": "delete"}})
        == reason([[call("delete")]])
        == reason({"a": 1})
        == "body_not_judgeable"
    )
    assert server.connections == []
    assert reason([call("read_file"), {"method": "initialize"}, {"id": 2, "result": {}}]) is None
    assert sandbox.ask("mcp.test", "/mcp", "DELETE").status == 200


@pytest.mark.parametrize("form", ["json", "gzip", "batch", "events"])
def test_a_list_shows_only_the_permitted_tools(world, form):
    answer = {
        "id": 1,
        "result": {"tools": [{"name": "delete"}, {"name": "search"}, {"name": "read"}], "nextCursor": "c"},
    }

    def serve(request):
        request.read_body()
        text = ("\ufeff" + json.dumps([answer]) if form == "batch" else json.dumps(answer)).encode()
        if form != "events":
            return request.reply(
                *((gzip.compress(text), "200 OK", "Content-Encoding: gzip") if form == "gzip" else (text,))
            )
        request.start_stream()
        for byte in b": hello\r\n\r\nid: 7\r\ndata: " + text.replace(b", ", b",\r\ndata: ", 1) + b"\r\n\r\n":
            request.wire.send_chunk(bytes([byte]))
        request.wire.send_chunk(b"")

    world.origin("mcp.test", handler=serve)
    sandbox = world.sandbox("allow: [{host: mcp.test, mcp_tools: search}, {host: mcp.test, mcp_tools: read}]")
    body = sandbox.ask("mcp.test", "/", "POST", JSON, b'{"id": 1, "method": "tools/list"}').body
    body = gzip.decompress(body) if form == "gzip" else body
    assert b'{"id":1,"result":{"tools":[{"name":"search"},{"name":"read"}],"nextCursor":"c"}}' in body
    assert form != "events" or body.startswith(b": hello\r\n\r\nid: 7\ndata: {")
