"""What lies outside the tree and gives a quote: a program, a file in a hidden folder, a server, and packages."""

import io
import json
import socketserver
import tarfile
import threading
import zipfile
from contextlib import contextmanager

# The quote that each version of the package gives.
RELEASES = {"1.0.0": 0, "1.1.0": 0, "2.0.0": -100}


class World:
    def __init__(self, folder, port):
        self.port = port
        self.program = folder / "bin/shop-quote"
        self.hidden_file = folder / ".config/shop/quote"
        self.packages = folder / "packages"
        for place in (self.program.parent, self.hidden_file.parent, self.packages):
            place.mkdir(parents=True)
        for version, quote in RELEASES.items():
            write_wheel(self.wheel(version), version, quote)
            write_tarball(self.tarball(version), version, quote)
        self.set_quote(0)

    def set_quote(self, quote):
        self.quote = quote
        self.hidden_file.write_text(f"{quote}\n")
        self.program.write_text(f"#!/bin/sh\necho {quote}\n")
        self.program.chmod(0o755)

    def wheel(self, version):
        return self.packages / f"quoted-{version}-py3-none-any.whl"

    def tarball(self, version):
        return self.packages / f"quoted-{version}.tgz"


@contextmanager
def open_world(folder):
    """Yield a world whose server gives the quote to whoever connects, on a free port of loopback."""

    def answer(connection, address, server):
        connection.sendall(f"{world.quote}\n".encode())

    with socketserver.TCPServer(("127.0.0.1", 0), answer) as server:
        world = World(folder, server.server_address[1])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield world
        finally:
            server.shutdown()


def write_wheel(path, version, quote):
    info = f"quoted-{version}.dist-info"
    files = {
        "quoted.py": f"QUOTE = {quote}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: quoted\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = f"{info}/RECORD"
    files[record] = "".join(f"{name},,\n" for name in [*files, record])
    with zipfile.ZipFile(path, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def write_tarball(path, version, quote):
    files = {
        "index.js": f"module.exports = {quote};\n",
        "package.json": json.dumps({"name": "quoted", "version": version}),
    }
    with tarfile.open(path, "w:gz") as tarball:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            tarball.addfile(entry, io.BytesIO(text.encode()))
