"""Runs inside a sandbox, and makes sockets and runs commands there for a test outside. Stdin is its line out."""

import json
import os
import socket
import subprocess

line = socket.socket(fileno=os.dup(0))
line.send(json.dumps(dict(os.environ)).encode())
while message := line.recv(1 << 16):
    request = json.loads(message)
    if "socket" in request:
        with socket.socket(*request["socket"]) as made:
            socket.send_fds(line, [b"{}"], [made.fileno()])
    else:
        done = subprocess.run(
            ["bash", "-c", request["shell"]],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        line.send(json.dumps({"output": done.stdout[-20000:]}).encode())
