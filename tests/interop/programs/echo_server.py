"""A WebSocket server that echoes: echo_server.py ADDRESS CERT KEY LOG."""

import asyncio
import ssl
import sys

import websockets


async def echo(socket):
    with open(sys.argv[4], "a") as log:
        print(socket.path, file=log)
    async for message in socket:
        await socket.send(message)


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[2:4])
    async with websockets.serve(echo, sys.argv[1], 443, ssl=context):
        await asyncio.Future()


asyncio.run(main())
