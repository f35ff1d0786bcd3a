"""A stand-in for each model API. It calls the tools that it is given, one a turn, and then says that it is done."""

import json

DONE = "The stand-in is done"


def anthropic(body, calls):
    offered = {tool.get("name") for tool in body.get("tools", [])}
    calls = calls if calls[0][0] in offered else ()
    turn = json.dumps(body["messages"]).count('"type": "tool_result"')
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE if calls else "Fine"}
    if turn < len(calls):
        block = {"type": "tool_use", "id": f"toolu_{turn}", "name": calls[turn][0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(calls[turn][1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "type": "message", "role": "assistant", "model": body["model"], "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if turn < len(calls) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def openai(body, calls):
    item = {"id": "m", "type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
    # Over a WebSocket, the input has only what is new.
    turn = max([0, *(int(one["call_id"]) + 1 for one in body["input"] if one.get("type") == "function_call_output")])
    if turn < len(calls):
        name, arguments = calls[turn]
        item = {"id": f"f{turn}", "type": "function_call", "call_id": str(turn), "name": name}
        item["arguments"] = json.dumps(arguments)
    items = [] if body.get("generate") is False else [item]
    yield {"type": "response.created", "response": {"id": "r", "output": []}}
    for item in items:
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {"id": "r", "output": items}}


def google(body, calls):
    ((name, arguments),) = calls
    part = {"text": DONE}
    if name in json.dumps(body.get("tools")) and "functionResponse" not in json.dumps(body["contents"]):
        part = {"functionCall": {"name": name, "args": arguments}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def code_assist(body, calls):
    return ({"response": event} for event in google(body["request"], calls))


def stand_in(events, *calls):
    """A handler. Each call is a tool's name and its arguments."""

    def handle(request):
        if request.header("Upgrade"):
            request.accept_websocket()
            while (frame := request.wire.read_frame())[0] != 0x88:
                for event in events(json.loads(frame[1]), calls):
                    request.wire.send_frame(json.dumps(event).encode())
            raise EOFError
        if request.method != "POST":
            return request.reply(b"{}", "404 Not Found")
        body = json.loads(request.read_body())
        if ":generateContent" in request.target:
            return request.reply(json.dumps(next(events(body, calls))).encode())
        request.start_stream()
        for event in events(body, calls):
            name = f"event: {event['type']}\n" if "type" in event else ""
            request.wire.send_chunk(f"{name}data: {json.dumps(event)}\n\n".encode())
        request.wire.send_chunk(b"")

    return handle
