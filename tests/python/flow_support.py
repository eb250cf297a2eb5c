"""A loopback web server that remembers its requests, and a named sender's MCP connection."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mcp import Client, StdioServerParameters

# The first use of a package resolves it, fetches it and takes a snapshot.
TIMEOUT_S = 300


@contextmanager
def web_server():
    """Gives its `HOST:PORT`, and a list of the path and `Authorization` of each request."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            received.append((self.path, self.headers["Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"open": 3}')

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", received
        server.shutdown()


def connection(world, sender, *flags, **options):
    arguments = ["mcp", "--sender", sender, *flags]
    command = StdioServerParameters(command=world.binary, args=arguments, env=world.env)
    return Client(command, read_timeout_seconds=TIMEOUT_S, **options)
