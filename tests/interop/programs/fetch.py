"""fetch.py urllib|requests|httpx|httpx-h2|websockets URL..."""

import asyncio
import sys
import urllib.request

import httpx
import requests
import websockets


async def echo(url):
    async with websockets.connect(url) as socket:
        await socket.send("the content")
        return await socket.recv()


WAYS = {
    "urllib": lambda url: urllib.request.urlopen(url).read().decode(),
    "requests": lambda url: requests.get(url).text,
    "httpx": lambda url: httpx.get(url).text,
    "httpx-h2": lambda url: httpx.Client(http2=True).get(url).text,
    "websockets": lambda url: asyncio.run(echo(url)),
}

for url in sys.argv[2:]:
    print(WAYS[sys.argv[1]](url))
