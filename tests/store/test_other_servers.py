"""Servers that differ from MinIO, as stand-ins that follow S3's reference."""

import pytest

from classmill.core.errors import StoreError, UsageError
from classmill.core.settings import load_settings
from classmill.store.s3 import BucketBackend
from tests.support.http import LoopbackServer


class Bucket(LoopbackServer):
    def __init__(self, *faults, has_conditions=True):
        super().__init__()
        self._faults, self._has_conditions = list(faults), has_conditions

    def answer(self, request):
        if "manifest" in request.path and self._faults:
            return self._faults.pop()
        is_conditional = "If-Match" in request.headers or "If-None-Match" in request.headers
        if is_conditional and self._has_conditions and "probe" in request.path:
            return 412, {}, b""
        return (204 if request.method == "DELETE" else 200), {"ETag": '"1"'}, b""

    def commit(self):
        keys = {"s3_access_key": "a", "s3_secret_key": "b", "s3_region": "us-east-1"}
        settings = load_settings(store="s3://bucket", s3_endpoint=self.url, **keys)
        with self:
            return BucketBackend(settings).swap("manifest.json", b"{}", "0")


def test_a_429_is_waited_out():
    assert Bucket(*[(429, {}, b"")] * 3).commit() == "1"


def test_a_server_that_ignores_conditions_is_refused():
    with pytest.raises(UsageError, match="ignores If-Match"):
        (bucket := Bucket(has_conditions=False)).commit()
    assert not any("manifest" in request.path for request in bucket.requests)


def test_a_proxys_page_is_a_plain_error():
    with pytest.raises(StoreError, match="status 413"):
        Bucket((413, {"Content-Type": "text/html"}, b"<html><hr>Too large</html>")).commit()
