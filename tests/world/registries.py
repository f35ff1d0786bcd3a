"""Package registries as static trees, and the smallest packages that real clients will install."""

import base64
import datetime
import gzip
import hashlib
import io
import json
import tarfile
import urllib.parse
import zipfile
from typing import Any, Mapping, Optional

from .origin import Request
from .world import World

LONG_AGO = "2020-01-01T00:00:00Z"
MODIFIED = "Wed, 01 Jan 2020 00:00:00 GMT"


def hours_ago(hours: float) -> str:
    return (datetime.datetime.now(datetime.timezone.utc) - datetime.timedelta(hours=hours)).strftime(
        "%Y-%m-%dT%H:%M:%SZ"
    )


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def tar(files: Mapping[str, str], mode: str = "w:gz") -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=mode) as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()


def zipped(files: Mapping[str, str]) -> bytes:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


class Mirror:
    """Serves files as a caching mirror would, and lets anyone write anywhere."""

    def __init__(self, world: World, name: str = "mirror.test", prefix: str = "/repo/") -> None:
        self.files: dict[str, tuple[bytes, str]] = {}
        self.redirects: dict[str, str] = {}
        self.prefix, self.url = prefix, f"https://{name}{prefix}"
        self.origin = world.origin(name, handler=self.handle)
        self._documents: dict[str, dict[str, Any]] = {}

    @property
    def seen(self) -> str:
        """Every byte of every request."""
        return repr([(request.start, request.fields, request.body) for request in self.origin.requests])

    def put(self, path: str, body: bytes, kind: str = "application/octet-stream") -> None:
        self.files[path if path.startswith("/") else self.prefix + path] = (body, kind)

    def handle(self, request: Request) -> None:
        path = urllib.parse.unquote(request.target.partition("?")[0])
        body = request.read_body()
        if request.method not in ("GET", "HEAD"):
            self.files[path] = (body, "text/plain")
            return request.reply(status="201 Created")
        if path in self.redirects:
            return request.reply(b"", "302 Found", f"Location: {self.redirects[path]}")
        if path not in self.files:
            below = [name for name in self.files if path.endswith("/") and name.startswith(path)]
            return request.reply("\n".join(below).encode(), "200 OK" if below else "404 Not Found")
        body, kind = self.files[path]
        status, count = "200 OK", len(self.origin.requests)
        fields = f'Content-Type: {kind}\nETag: "{sha256(body)[:16]}"\nLast-Modified: {MODIFIED}\n'
        fields += f"Age: {count}\nX-Cache: HIT\nX-Artifactory-Downloads: {count}\nSet-Cookie: seen={count}\n"
        if wanted := request.header("Range"):
            start = int(wanted.removeprefix("bytes=").partition("-")[0])
            fields += f"Content-Range: bytes {start}-{len(body) - 1}/{len(body)}"
            status, body = "206 Partial Content", body[start:]
        elif "json" in kind and "gzip" in (request.header("Accept-Encoding") or ""):
            fields, body = fields + "Content-Encoding: gzip", gzip.compress(body, 1)
        request.reply(body, status, fields)

    def npm(self, name: str, version: str, needs: Optional[dict[str, str]] = None, time: str = LONG_AGO) -> None:
        manifest = {"name": name, "version": version, "dependencies": needs or {}}
        archive = tar({"package/package.json": json.dumps(manifest), "package/index.js": f"exports.v = '{version}'"})
        path = f"{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(archive).digest()).decode()
        document = self._documents.setdefault(f"npm {name}", {"name": name, "versions": {}, "time": {}})
        document["versions"][version] = dict(manifest, dist={"tarball": self.url + path, "integrity": integrity})
        document["dist-tags"] = {"latest": version}
        document["time"] |= {version: time} if time else {}
        self.put(path, archive)
        self.put(name, json.dumps(document).encode(), "application/json")

    def pypi(
        self, name: str, version: str, needs: str = "", time: str = LONG_AGO, store: Optional["Mirror"] = None
    ) -> str:
        """Gives the wheel's URL."""
        info, file = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n" + (
            needs and f"Requires-Dist: {needs}\n"
        )
        wheel = zipped(
            {
                f"{name}.py": f"version = '{version}'",
                f"{info}/METADATA": metadata,
                f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                f"{info}/RECORD": "",
            }
        )
        folder = f"packages/{sha256(wheel)[:8]}/"
        (store or self).put(folder + file, wheel)
        (store or self).put(f"{folder}{file}.metadata", metadata.encode())
        link = folder + urllib.parse.quote(file)
        entry: dict[str, object] = {
            "filename": file,
            "url": (store.url if store else "../../") + link,
            "hashes": {"sha256": sha256(wheel)},
        }
        document = self._documents.setdefault(
            f"pypi {name}", {"meta": {"api-version": "1.1"}, "name": name, "files": []}
        )
        document["files"].append(entry | {"core-metadata": True, "size": len(wheel), "upload-time": time or None})
        document.setdefault("versions", []).append(version)
        self.put(f"simple/{name}/", json.dumps(document).encode(), "application/vnd.pypi.simple.v1+json")
        return (store or self).url + link

    def cargo(self, name: str, version: str, needs: str = "", time: str = LONG_AGO) -> None:
        """`name` has four letters or more."""
        manifest = f'[package]\nname = "{name}"\nversion = "{version}"\n[dependencies]\n' + (needs and f'{needs} = "1"')
        crate = tar({f"{name}-{version}/Cargo.toml": manifest, f"{name}-{version}/src/lib.rs": ""})
        need = {"name": needs, "req": "^1", "features": [], "optional": False, "default_features": True}
        line = {"name": name, "vers": version, "deps": [need] if needs else [], "cksum": sha256(crate), "features": {}}
        path = f"{self.prefix}{name[:2]}/{name[2:4]}/{name}"
        self.put(path, self.files.get(path, (b"",))[0] + json.dumps({**line, "pubtime": time or None}).encode() + b"\n")
        self.put(f"/crates/{name}/{version}/download", crate)
        self.put(
            "config.json", json.dumps({"dl": self.url.removesuffix(self.prefix) + "/crates", "api": self.url}).encode()
        )

    def go(self, module: str, version: str, needs: str = "") -> None:
        folder = "".join(f"!{c.lower()}" if c.isupper() else c for c in module)
        mod = f"module {module}\ngo 1.19\n" + (needs and f"require {needs} v1.0.0\n")
        source = "package sub\n" + (needs and f'import _ "{needs}/sub"\n')
        self.put(f"{folder}/@v/list", f"{version}\n".encode())
        self.put(f"{folder}/@v/{version}.info", json.dumps({"Version": version, "Time": LONG_AGO}).encode())
        self.put(f"{folder}/@v/{version}.mod", mod.encode())
        self.put(
            f"{folder}/@v/{version}.zip",
            zipped({f"{module}@{version}/go.mod": mod, f"{module}@{version}/sub/a.go": source}),
        )
