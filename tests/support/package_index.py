"""A stand-in for a package index, after PEP 691 and PEP 700."""

import hashlib
import io
import json
import tarfile
import zipfile

from tests.support.http import LoopbackServer


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), content.encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def zip_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


class PackageIndex(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.projects = {}
        self.files = {}

    def publish(self, project, version, files, date="2020-01-01", wheel=False, yanked=False):
        stem = f"{project.replace('-', '_')}-{version}"
        if wheel:
            name, data = f"{stem}-py3-none-any.whl", zip_of(files)
        else:
            name, data = f"{stem}.tar.gz", tar_of({f"{stem}/{k}": v for k, v in files.items()})
        self.add(project, name, data, date, yanked)

    def add(self, project, name, data, date="2020-01-01", yanked=False):
        self.files[f"/files/{name}"] = data
        self.projects.setdefault(project, []).append(
            {
                "filename": name,
                "url": f"/files/{name}",
                "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                "size": len(data),
                "upload-time": f"{date}T12:00:00.000000Z",
                "yanked": yanked,
            }
        )

    def offer(self, project, version, files, date="2020-01-01", requires=()):
        """A wheel that can be installed."""
        about = f"{project.replace('-', '_')}-{version}.dist-info"
        lines = [
            f"Name: {project}",
            f"Version: {version}",
            *(f"Requires-Dist: {r}" for r in requires),
        ]
        metadata = {
            f"{about}/METADATA": "\n".join(["Metadata-Version: 2.1", *lines, ""]),
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            f"{about}/RECORD": "",
        }
        self.publish(project, version, files | metadata, date, wheel=True)

    @property
    def downloads(self):
        return [one.path for one in self.requests if one.path.startswith("/files/")]

    def answer(self, request):
        if request.path in self.files:
            return 200, {}, self.files[request.path]
        project = request.path.removeprefix("/simple/").rstrip("/")
        if project not in self.projects:
            return 404, {}, b""
        page = {"meta": {"api-version": "1.0"}, "name": project, "files": self.projects[project]}
        kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        return 200, kind, json.dumps(page).encode()
