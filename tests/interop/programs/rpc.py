"""A gRPC service with all four forms of call, and its client.

rpc.py serve ADDRESS CERT KEY LOG
rpc.py call TARGET SERVICE
"""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def talk(requests, context):
    for request in requests:
        if request == b"bye":
            context.set_trailing_metadata([("why", "asked")])
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "as planned")
        yield request.upper()


class Recorder(grpc.GenericRpcHandler):
    def __init__(self, log):
        self.log = log

    def service(self, call):
        with open(self.log, "a") as file:
            print(call.method, file=file)


def serve(address, certificate, key, log):
    methods = {
        "One": grpc.unary_unary_rpc_method_handler(lambda request, _: b"the content" + request[11:]),
        "Down": grpc.unary_stream_rpc_method_handler(lambda request, _: (b"%d" % n for n in range(1000))),
        "Up": grpc.stream_unary_rpc_method_handler(lambda requests, _: b"%d" % sum(map(len, requests))),
        "Talk": grpc.stream_stream_rpc_method_handler(talk),
    }
    server = grpc.server(ThreadPoolExecutor(4), [Recorder(log), grpc.method_handlers_generic_handler("ok", methods)])
    server.add_secure_port(
        f"{address}:443", grpc.ssl_server_credentials([(Path(key).read_bytes(), Path(certificate).read_bytes())])
    )
    server.add_insecure_port(f"{address}:80")
    server.start()
    server.wait_for_termination()


def call(target, service):
    secure = target.endswith(":443")
    channel = grpc.secure_channel(target, grpc.ssl_channel_credentials()) if secure else grpc.insecure_channel(target)
    large = channel.unary_unary(f"/{service}/One")(b"x" * 3_000_000, timeout=60)
    assert len(large) == 3_000_000
    assert list(channel.unary_stream(f"/{service}/Down")(b"")) == [b"%d" % n for n in range(1000)]
    assert channel.stream_unary(f"/{service}/Up")(iter([b"x" * 10_000] * 1000)) == b"10000000"

    # Each message waits for the answer to the one before, so nothing may be held back.
    outbox = queue.Queue()
    answers = channel.stream_stream(f"/{service}/Talk")(iter(outbox.get, None), timeout=60)
    for word in (b"one", b"two"):
        outbox.put(word)
        assert next(answers) == word.upper()
    outbox.put(b"bye")
    assert (answers.code(), answers.details()) == (grpc.StatusCode.FAILED_PRECONDITION, "as planned")
    assert ("why", "asked") in answers.trailing_metadata()
    outbox.put(None)
    print(large[:11].decode())


{"serve": serve, "call": call}[sys.argv[1]](*sys.argv[2:])
