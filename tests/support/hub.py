"""A stand-in for the Hugging Face Hub's datasets, after its API documentation and its client."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from tests.support.http import LoopbackServer


@dataclass
class Dataset:
    private: bool = False
    commits: dict = field(default_factory=dict)  # title and files by id, oldest first
    tags: dict = field(default_factory=dict)

    @property
    def head(self):
        return list(self.commits)[-1]

    def resolve(self, revision):
        commit = self.head if revision == "main" else self.tags.get(revision, revision)
        return commit if commit in self.commits else None

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)][1]

    def commit(self, title, files):
        commit = hashlib.sha1(f"{len(self.commits)} {title} {files}".encode()).hexdigest()
        self.commits[commit] = title, files
        return commit


def _json(value, status=200, **headers):
    return status, {"Content-Type": "application/json", **headers}, json.dumps(value).encode()


def _missing(code):
    return _json({"error": code}, 404, **{"X-Error-Code": code})


class Hub(LoopbackServer):
    """`faults` maps a step to what happens to it, once.

    It is "refused", or it takes effect and then ends in a "timeout" or is "cut off".
    """

    token = "test-token"

    def __init__(self):
        super().__init__()
        self.datasets, self.objects, self.faults = {}, {}, {}

    def add(self, name, files=None, private=False):
        dataset = self.datasets[name] = Dataset(private)
        dataset.commit("initial commit", {".gitattributes": b"", **(files or {})})
        return dataset

    def answer(self, request):
        path = unquote(request.path)
        if path.startswith("/storage/"):
            self.objects[hashlib.sha256(request.body).hexdigest()] = request.body
            return _json({})
        if request.method == "POST" and request.headers["Authorization"] != f"Bearer {self.token}":
            return _json({"error": "Invalid credentials in Authorization header"}, 401)
        if path == "/api/validate-yaml":
            return _json({})
        if path == "/api/repos/create":
            return self._create(json.loads(request.body))
        found = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/(\w+)/?(.*))?", path)
        if not found or found[1] not in self.datasets:
            return _missing("RepoNotFound")
        step = found[2] or "revision"
        if (fault := self.faults.pop(step, None)) == "refused":
            return _json({"error": "You have exceeded your storage quota"}, 403)
        reply = getattr(self, f"_{step}")(self.datasets[found[1]], found[3] or "main", request)
        return {"timeout": _json({"error": "Gateway Timeout"}, 504), "cut off": None}.get(
            fault, reply
        )

    def _create(self, asked):
        name = f"{asked['organization']}/{asked['name']}"
        url = {"url": f"{self.url}/datasets/{name}"}
        if name in self.datasets:
            return _json({"error": "You already created this dataset repo", **url}, 409)
        self.add(name, private=asked.get("private") or asked.get("visibility") == "private")
        return _json(url)

    def _revision(self, dataset, revision, _):
        if (commit := dataset.resolve(revision)) is None:
            return _missing("RevisionNotFound")
        siblings = [{"rfilename": path} for path in dataset.files(commit)]
        return _json({"id": "a/b", "sha": commit, "private": dataset.private, "siblings": siblings})

    def _refs(self, dataset, *_):
        def listed(kind, refs):
            return [{"name": n, "ref": f"refs/{kind}/{n}", "targetCommit": c} for n, c in refs]

        branches = listed("heads", [("main", dataset.head)])
        tags = listed("tags", dataset.tags.items())
        return _json({"branches": branches, "converts": [], "tags": tags})

    def _commits(self, dataset, *_):
        rest = {"authors": [], "date": "2026-01-01T00:00:00.000Z", "message": ""}
        newest_first = reversed(dataset.commits.items())
        return _json([{"id": one, "title": title, **rest} for one, (title, _) in newest_first])

    def _resolve(self, dataset, rest, _):
        revision, _, path = rest.partition("/")
        if (data := dataset.files(revision).get(path)) is None:
            return _missing("EntryNotFound")
        etag = f'"{hashlib.sha256(data).hexdigest()}"'
        return 200, {"X-Repo-Commit": dataset.resolve(revision), "ETag": etag}, data

    def _preupload(self, _dataset, _revision, request):
        paths = [file["path"] for file in json.loads(request.body)["files"]]
        modes = {path: "lfs" if path.endswith(".parquet") else "regular" for path in paths}
        files = [
            {"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()
        ]
        return _json({"files": files})

    def _info(self, _dataset, _rest, request):
        """Git LFS's batch request. An object that is here already needs no action."""
        objects = json.loads(request.body)["objects"]
        for one in objects:
            if one["oid"] not in self.objects:
                one["actions"] = {"upload": {"href": f"{self.url}/storage/{one['oid']}"}}
        return _json({"transfer": "basic", "objects": objects})

    def _commit(self, dataset, _, request):
        header, *lines = map(json.loads, request.body.splitlines())
        if header["value"].get("parentCommit", dataset.head) != dataset.head:
            return _json({"error": "A commit has happened since"}, 412)
        files = dataset.files().copy()
        for key, value in ((line["key"], line["value"]) for line in lines):
            if key == "deletedFile":
                del files[value["path"]]
            elif key == "lfsFile":
                files[value["path"]] = self.objects[value["oid"]]
            else:
                files[value["path"]] = base64.b64decode(value["content"])
        commit = dataset.commit(header["value"]["summary"], files)
        return _json({"commitUrl": f"{self.url}/datasets/a/b/commit/{commit}", "commitOid": commit})

    def _tag(self, dataset, revision, request):
        if (tag := json.loads(request.body)["tag"]) in dataset.tags:
            return _json({"error": "Tag reference exists already"}, 409)
        dataset.tags[tag] = dataset.resolve(revision)
        return _json({})
