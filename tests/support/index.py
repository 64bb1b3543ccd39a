"""A package index on loopback, with upload times, serving wheels that are built here."""

import base64
import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def wheel(name, version, files, requires=(), tag="py3-none-any", extras=()):
    """The wheel's file name and bytes. The same arguments give the same bytes."""
    info = f"{name}-{version}.dist-info"
    requirements = "".join(f"Requires-Dist: {each}\n" for each in requires)
    requirements += "".join(f"Provides-Extra: {each}\n" for each in extras)
    contents = {
        **files,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirements}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = ""
    for path, text in contents.items():
        checksum = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        record += f"{path},sha256={checksum},{len(text.encode())}\n"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        for path, text in {**contents, f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}.items():
            file.writestr(zipfile.ZipInfo(path), text)
    return f"{name}-{version}-{tag}.whl", archive.getvalue()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # uv opens 50 connections at once


class Index:
    def __init__(self):
        self.listings, self.files, self.downloads = {}, {}, []
        self.login = self.failure = None
        """The `user:password` that it asks for, and the status that it fails with."""
        self.open_for_downloads = threading.Event()
        self.open_for_downloads.set()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.index = self
        self._server.handle_error = lambda *_: None  # tests kill clients in mid-download
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, name, version, files, requires=(), uploaded="2024-01-01", yanked=False, **more):
        filename, data = wheel(name, version, files, requires, **more)
        self.files[filename] = data
        self.listings.setdefault(name, []).append(
            {
                "filename": filename,
                "url": f"/files/{filename}",
                "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                "size": len(data),
                **({"upload-time": f"{uploaded}T12:00:00Z"} if uploaded else {}),
                "yanked": yanked,
            }
        )

    def close(self):
        self.open_for_downloads.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index, name = self.server.index, self.path.strip("/").rpartition("/")[2]
        login = index.login and f"Basic {base64.b64encode(index.login.encode()).decode()}"
        if index.failure or (login and self.headers["Authorization"] != login):
            self.send_error(index.failure or 401)
        elif name in index.files:
            index.downloads.append(name)
            index.open_for_downloads.wait(60)
            self._reply(index.files[name], "application/zip")
        elif name in index.listings:
            listing = {"meta": {"api-version": "1.1"}, "name": name, "files": index.listings[name]}
            self._reply(json.dumps(listing).encode(), "application/vnd.pypi.simple.v1+json")
        else:
            self.send_error(404)

    do_HEAD = do_GET

    def _reply(self, body, kind):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
