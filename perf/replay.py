"""The user's own package index, as it stood on a day that can be moved."""

import json
from datetime import datetime
from functools import cache

from classmill.core.cancellation import Cancellation
from classmill.core.dates import in_utc
from classmill.core.errors import SourceError
from classmill.core.settings import load_settings
from classmill.sources.pypi import Index
from tests.support.http import LoopbackServer, Request


class ReplayedIndex(LoopbackServer):
    """Only the releases of `projects` are held back. All files come from the real index."""

    def __init__(self, projects: list[str], today: datetime) -> None:
        super().__init__()
        self.projects, self.today = projects, today
        self._files_of = cache(Index(load_settings(), Cancellation()).files_of)

    def answer(self, request: Request) -> tuple[int, dict[str, str], bytes]:
        name = request.path.strip("/")
        try:
            files = self._files_of(name)
        except SourceError:
            return 404, {}, b""
        listed = [
            {
                "filename": one.filename,
                "url": one.url,
                "hashes": one.digests,
                "requires-python": one.requires_python,
                "yanked": one.is_yanked,
                "upload-time": one.upload_time and one.upload_time.isoformat(),
            }
            for one in files
            if name not in self.projects
            or (one.upload_time and in_utc(one.upload_time) <= self.today)
        ]
        page = {"meta": {"api-version": "1.0"}, "name": name, "files": listed}
        kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
        return 200, kind, json.dumps(page).encode()
