# /// script
# dependencies = ["requests<3", "httpx<1"]
# ///
import asyncio
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import requests

which, url = sys.argv[1:]
headers = {"Authorization": f"Bearer {ctx.secret('token')}"}  # noqa: F821


def with_requests():
    with requests.Session() as session:
        assert session.get(f"{url}/path", params={"q": "é"}).text == "/path?q=%C3%A9"
        assert "Bearer [secret]" in session.get(f"{url}/echo", headers=headers).text
        assert session.post(f"{url}/count", json=[1]).json() == 3
        assert session.put(f"{url}/count", data=iter([b"ab", b"c"])).text == "3"
        reply = session.get(f"{url}/zeros/300000", stream=True)
        assert sum(map(len, reply.iter_content(8192))) == 300000
    with ThreadPoolExecutor(4) as pool:
        assert {it.text for it in pool.map(requests.get, [f"{url}/meet/9"] * 4)} == {"met"}
    try:
        requests.get(f"{url}/meet/999", timeout=0.05)
    except requests.Timeout:
        return
    raise AssertionError("no timeout")


def with_httpx():
    with httpx.Client(base_url=url) as client:
        assert "Bearer [secret]" in client.get("/echo", headers=headers).text
        assert client.post("/count", files={"f": b"x" * 100000}).json() > 100000
        with client.stream("GET", "/zeros/300000") as reply:
            assert sum(map(len, reply.iter_bytes())) == 300000
        try:
            client.get("/meet/999", timeout=0.05)
        except httpx.TimeoutException:
            return
    raise AssertionError("no timeout")


async def with_async_httpx():
    async def pieces():
        yield b"ab"

    async with httpx.AsyncClient(base_url=url) as client:
        replies = await asyncio.gather(*(client.get("/meet/24") for _ in range(10)))
        assert {reply.text for reply in replies} == {"met"}
        assert "Bearer [secret]" in (await client.get("/echo", headers=headers)).text
        assert (await client.post("/count", content=pieces())).text == "2"
        async with client.stream("GET", "/zeros/300000") as reply:
            assert sum([len(piece) async for piece in reply.aiter_bytes()]) == 300000


if which == "all":
    with_requests()
    with_httpx()
    asyncio.run(with_async_httpx())
elif which == "requests":
    requests.get(url)
elif which == "httpx":
    httpx.get(url, follow_redirects=True)
else:
    asyncio.run(httpx.AsyncClient(follow_redirects=True).get(url))
