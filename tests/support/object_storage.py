"""A real MinIO server on loopback."""

import os
import secrets
import subprocess
from contextlib import ExitStack, suppress

import httpx
from minio import Minio

from tests.support.machine import ROOT, free_port, program, running, wait_for


class MinioServer:
    def __init__(self, folder):
        program("minio")
        self.folder, self.port = folder, free_port()
        key, secret = "test-" + secrets.token_hex(4), secrets.token_hex(12)
        self.environment = {
            "CLASSMILL_S3_ENDPOINT": f"http://127.0.0.1:{self.port}",
            "CLASSMILL_S3_REGION": "us-east-1",
            "CLASSMILL_S3_ACCESS_KEY": key,
            "CLASSMILL_S3_SECRET_KEY": secret,
        }
        self.client = Minio(
            endpoint=f"127.0.0.1:{self.port}",
            access_key=key,
            secret_key=secret,
            secure=False,
            region="us-east-1",
        )
        self._stack = ExitStack()

    def start(self):
        command = [ROOT / "infra/start_minio.sh", self.folder, self.port]
        environment = os.environ | self.environment
        self._stack.enter_context(running(command, env=environment, stdout=subprocess.DEVNULL))
        wait_for(self._is_ready)
        return self

    def _is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{self.port}/minio/health/cluster").is_success
        return False

    def stop(self):
        self._stack.close()

    def new_store(self, monkeypatch):
        bucket = "test-" + secrets.token_hex(6)
        self.client.make_bucket(bucket)
        location = f"s3://{bucket}/a/corpus"
        for name, value in {**self.environment, "CLASSMILL_STORE": location}.items():
            monkeypatch.setenv(name, value)
        return location
