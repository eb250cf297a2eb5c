"""Makes one request through the door that the input names, and leaves any failure unhandled."""

import http.client
import urllib.parse
import urllib.request
from typing import Any


async def run(ctx: Any, **input: str) -> str:
    door, url, method = input["door"], input["url"], input.get("method", "GET")
    headers = {"x-key": ctx.secret(input["secret"])} if "secret" in input else {}
    body = input["body"].encode() if "body" in input else None
    if door == "ctx":
        return (await ctx.http(method, url, headers=headers, body=body)).text
    if door == "urllib":
        request = urllib.request.Request(url, body, headers, method=method)
        with urllib.request.urlopen(request) as reply:
            return b"".join(iter(lambda: reply.read(5), b"")).decode()
    while True:
        parts = urllib.parse.urlsplit(url)
        connection = http.client.HTTPConnection(parts.netloc)
        connection.request(method, parts.path, body, headers)
        reply = connection.getresponse()
        if reply.status != 302:
            return reply.read().decode()
        url, headers = reply.getheader("location"), {}
