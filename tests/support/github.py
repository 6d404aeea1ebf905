"""A stand-in for GitHub's search, GraphQL and contributors endpoints, after its documentation."""

import json
import re
import shlex
import time
from datetime import datetime, timedelta
from urllib.parse import urlencode

from tests.support.http import LoopbackServer

TOKEN = "token-for-the-stand-in"


def primary_limit(seconds):
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + seconds}
    return 403, headers, {"message": "API rate limit exceeded for user."}


def secondary_limit(retry_after=None):
    headers = {"x-ratelimit-remaining": 9} | ({"retry-after": retry_after} if retry_after else {})
    return 403, headers, {"message": "You have exceeded a secondary rate limit."}


def graphql_limit(seconds):
    error = {"type": "RATE_LIMITED", "message": "API rate limit exceeded for user."}
    return 200, primary_limit(seconds)[1], {"errors": [error]}


def _within(value, condition, convert):
    if condition.startswith(">="):
        return value >= convert(condition[2:])
    first, last = condition.split("..")
    return convert(first) <= value <= convert(last)


class GitHub(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.repositories = {}
        # Each is called with the request, and may return an answer in place of the usual one.
        self.interceptors = []
        self.times_out = lambda query: False

    def add(self, name, **values):
        number = len(self.repositories) + 1
        created = datetime(2024, 1, 1) + timedelta(hours=number)
        self.repositories[number] = {
            "id": number,
            "name": name,
            "indexed_name": name,
            "description": "",
            "topics": [],
            "created": f"{created.isoformat()}Z",
            "pushed": "2025-06-01T00:00:00Z",
            "stars": 50,
            "license": "MIT",
            "language": "python",
            "is_gone": False,
            "error": "NOT_FOUND",
            "releases": 3,
            "pullRequests": 20,
            "issues": 30,
            "contributors": 4,
            **values,
        }
        return self.repositories[number]

    def once(self, path, answer, after=0):
        """Give that answer to one request under the path, when `after` others have passed."""
        pending = [answer, *[None] * after]
        self.interceptors.append(
            lambda request: pending.pop() if pending and request.path.startswith(path) else None
        )

    def asked(self, path):
        return [request for request in self.requests if request.path.startswith(path)]

    def answer(self, request):
        status, headers, body = self._route(request)
        content = b"" if body is None else json.dumps(body).encode()
        return status, {"Content-Type": "application/json", **headers}, content

    def _route(self, request):
        if request.headers.get("Authorization", "").split()[-1:] != [TOKEN]:
            return 401, {}, {"message": "Bad credentials"}
        for interceptor in self.interceptors:
            if answer := interceptor(request):
                return answer
        if request.path == "/search/repositories":
            return self._search(request)
        if request.path == "/graphql":
            return self._nodes(json.loads(request.body)["variables"]["ids"])
        return self._contributors(request)

    def _matches(self, repository, words):
        qualifiers = dict(word.split(":", 1) for word in words if ":" in word)
        terms = [word for word in words if ":" not in word and word != "OR"]
        text = " ".join([repository["name"], repository["description"], *repository["topics"]])
        return (
            repository["language"] == qualifiers["language"]
            and _within(repository["stars"], qualifiers["stars"], int)
            and _within(repository["created"], qualifiers["created"], str)
            and _within(repository["pushed"], qualifiers.get("pushed", ">="), str)
            and qualifiers.get("topic") in (None, *repository["topics"])
            and (not terms or any(re.search(rf"\b{term}\b", text) for term in terms))
        )

    def _search(self, request):
        parameters = request.parameters
        words = shlex.split(parameters["q"])
        size, page = min(int(parameters.get("per_page", 30)), 100), int(parameters.get("page", 1))
        if words.count("OR") > 5 or len(" ".join(w for w in words if ":" not in w)) > 256:
            return 422, {}, {"message": "Validation Failed"}
        if page * size > 1000:
            return 422, {}, {"message": "Only the first 1000 search results are available"}
        found = [one for one in self.repositories.values() if self._matches(one, words)]
        found.sort(key=lambda one: -one["stars"])
        if is_incomplete := self.times_out(parameters["q"]):
            found = found[::2]
        headers = {}
        if page * size < min(len(found), 1000):
            following = urlencode({**parameters, "page": page + 1})
            headers["Link"] = f'<{self.url}{request.path}?{following}>; rel="next"'
        items = [self._item(one) for one in found[(page - 1) * size : page * size]]
        body = {"total_count": len(found), "incomplete_results": is_incomplete, "items": items}
        return 200, headers, body

    @staticmethod
    def _item(repository):
        return {
            "id": repository["id"],
            "node_id": f"R_{repository['id']}",
            "full_name": repository["indexed_name"],
            "license": repository["license"] and {"spdx_id": repository["license"]},
            "stargazers_count": repository["stars"],
            "forks_count": 7,
            "topics": repository["topics"],
            "created_at": repository["created"],
            "pushed_at": repository["pushed"],
        }

    def _nodes(self, ids):
        nodes, errors = [], []
        for position, node_id in enumerate(ids):
            one = self.repositories[int(node_id[2:])]
            counts = {k: {"totalCount": one[k]} for k in ("releases", "pullRequests", "issues")}
            if one["is_gone"]:
                errors.append({"type": one["error"], "path": ["nodes", position], "message": "No"})
            node = {"databaseId": one["id"], "nameWithOwner": one["name"], **counts}
            nodes.append(None if one["is_gone"] else node)
        return 200, {}, {"data": {"nodes": nodes}} | ({"errors": errors} if errors else {})

    def _contributors(self, request):
        name = request.path.removesuffix("/contributors").split("/", 2)[2]
        for one in self.repositories.values():
            address = f"{self.url}/repositories/{one['id']}/contributors"
            if name in (one["name"], str(one["id"])):
                count = one["contributors"]
                if count is None:
                    return 403, {}, {"message": "The history or contributor list is too large."}
                links = f'<{address}?page=2>; rel="next", <{address}?page={count}>; rel="last"'
                page = 200, {"Link": links} if count > 1 else {}, [{"contributions": 1}]
                return page if count else (204, {}, None)
            if name == one["indexed_name"]:
                return 301, {"Location": f"{address}?{request.query}"}, {"message": "Moved"}
        return 404, {}, {"message": "Not Found"}
