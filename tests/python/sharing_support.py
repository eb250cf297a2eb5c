"""A real OCI registry on loopback, and a proxy that cuts a download short."""

import base64
import contextlib
import json
import socket
import subprocess
import threading
import time
import urllib.request

import bcrypt

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"


class Registry:
    """`docker-registry`, with one account."""

    ACCOUNT = ("publisher", "a password")
    BASIC = base64.b64encode(":".join(ACCOUNT).encode()).decode()

    def __init__(self, root):
        root.mkdir()
        self.root = root
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"

    def __enter__(self):
        user, password = self.ACCOUNT
        hashed = bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()
        (self.root / "accounts").write_text(f"{user}:{hashed}\n")
        settings = {
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": True}},
            "storage": {"filesystem": {"rootdirectory": str(self.root)}},
            "auth": {"htpasswd": {"realm": "tests", "path": str(self.root / "accounts")}},
            "http": {"addr": self.address},
        }
        (self.root / "config.yml").write_text(json.dumps(settings))
        self.process = subprocess.Popen(["docker-registry", "serve", self.root / "config.yml"])
        while self.process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return self
            time.sleep(0.02)
        raise AssertionError("the registry did not start")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def sign_in(self, *worlds, address=None):
        """Stores the account as `docker login` does."""
        for world in worlds:
            (world.home / ".docker").mkdir(exist_ok=True)
            auths = {address or self.address: {"auth": self.BASIC}}
            (world.home / ".docker/config.json").write_text(json.dumps({"auths": auths}))

    def manifest(self, repository, tag, content=None):
        """Reads a manifest, or with `content` writes it."""
        headers = dict.fromkeys(("Accept", "Content-Type"), MANIFEST_TYPE)
        request = urllib.request.Request(
            f"http://{self.address}/v2/{repository}/manifests/{tag}",
            content,
            headers | {"Authorization": f"Basic {self.BASIC}"},
            method="PUT" if content else "GET",
        )
        with urllib.request.urlopen(request) as response:
            return response.read()

    def copy_tag(self, repository, tag, new_tag):
        self.manifest(repository, new_tag, self.manifest(repository, tag))

    def blob_file(self, digest):
        return next(self.root.glob(f"**/blobs/sha256/*/{digest.removeprefix('sha256:')}/data"))


class CuttingProxy:
    """Passes everything on to `target`, but hangs up in the middle of a zip."""

    def __init__(self, target):
        host, port = target.split(":")
        self.target = (host, int(port))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self.accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(self.target)
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.relay, args=pair, daemon=True).start()

    @staticmethod
    def relay(source, sink):
        with contextlib.suppress(OSError), sink:
            while data := source.recv(1 << 16):
                before, zip_start, _ = data.partition(b"PK\x03\x04")
                sink.sendall(before + zip_start)
                if zip_start:
                    break
            sink.shutdown(socket.SHUT_RDWR)
