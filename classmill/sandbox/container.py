"""A sandbox that is a Docker container."""

import io
import os
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import DockerException, ImageNotFound
from docker.types import LogConfig, Mount
from docker.utils.socket import STDERR, SocketError, next_frame_header, read_exactly

from classmill.core.errors import SetupError
from classmill.sandbox.base import NOBODY, Channel, Limits
from classmill.sandbox.interpreter import Interpreter

_EMPTY_IMAGE = "classmill-empty"
_SERVER_MIB = 1024  # for the packages that the server has imported
_FAULTS = (DockerException, OSError)


@contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        cause = " ".join(str(getattr(error, "explanation", None) or error).split())[:300]
        raise SetupError(f"Docker cannot {doing}: {cause}") from None


def docker_client() -> Any:
    with docker_errors("be reached"):
        return docker.from_env(max_pool_size=64)


class Docker:
    """Its Python is the image's `python`, or else one of this machine's, mounted read-only."""

    name = "docker"
    is_isolated, needs_process_limit = True, False

    def __init__(self, client: Any, environment: str | Interpreter) -> None:
        self._client, self._user = client, f"{NOBODY}:{NOBODY}"
        self._network = "none"
        if isinstance(environment, str):
            self._image, self._python, self._mounts = environment, "python", []
        else:
            self._image, self._python = _EMPTY_IMAGE, environment.executable
            self._mounts = [
                Mount(target, source, "bind", read_only=not is_writable)
                for source, target, is_writable in environment.mounts
            ]
            self._network = "host" if environment.has_network else "none"
            if os.getuid() and any(mount.is_writable for mount in environment.mounts):
                # We must own what is written. A rootless engine gives its containers' root our id.
                with docker_errors("describe itself"):
                    is_rootless = "name=rootless" in (client.info().get("SecurityOptions") or ())
                self._user = "0:0" if is_rootless else f"{os.getuid()}:{os.getgid()}"
        with docker_errors(f"find the image {self._image}"):
            try:
                client.images.get(self._image)
            except ImageNotFound:
                if not self._mounts:
                    raise SetupError(
                        f"Docker has no image {self._image}. Pull it, or make it with "
                        f"`classmill bench env BENCHMARK --image {self._image}`."
                    ) from None
                with tarfile.open(fileobj=(empty := io.BytesIO()), mode="w"):
                    pass
                client.api.import_image_from_data(empty.getvalue(), repository=_EMPTY_IMAGE)

    def with_python(self, interpreter: Interpreter) -> "Docker":
        return Docker(self._client, interpreter)

    def start(
        self, arguments: Sequence[str], variables: Mapping[str, str], limits: Limits
    ) -> Channel:
        memory = f"{limits.memory_mib + 2 * limits.disk_mib + _SERVER_MIB}m"
        with docker_errors("start a container"):
            container = self._client.containers.create(
                self._image,
                entrypoint=[self._python, *arguments],
                environment=dict(variables),
                mounts=self._mounts,
                working_dir="/",
                hostname="sandbox",
                labels=["classmill"],
                stdin_open=True,  # its end stops the server, so a killed classmill leaves nothing
                auto_remove=True,
                init=False,
                log_config=LogConfig(type="none"),
                network_mode=self._network,
                read_only=True,
                user=self._user,
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=memory,
                memswap_limit=memory,
                pids_limit=limits.processes,
                shm_size=f"{limits.disk_mib}m",
                tmpfs={"/tmp": f"size={limits.disk_mib}m,exec,mode=1777"},
            )
            return _ContainerChannel(container)


class _ContainerChannel:
    folder = "/tmp"

    def __init__(self, container: Any) -> None:
        self._container, self._errors = container, b""
        try:
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            self._stream = container.attach_socket(params=streams)
            self._socket = getattr(self._stream, "_sock", self._stream)
            self._socket.settimeout(None)
            container.start()
        except BaseException:
            self.kill()
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        with suppress(SocketError):
            while (header := next_frame_header(self._stream))[1] >= 0:
                data: bytes = read_exactly(self._stream, header[1])
                if header[0] == STDERR:
                    self._errors = (self._errors + data)[-600:]
                elif data:
                    return data
        return b""

    def kill(self) -> None:
        with suppress(*_FAULTS):
            self._container.remove(force=True)

    def close(self) -> str:
        self.kill()
        self._stream.close()
        self._socket.close()
        return self._errors.decode(errors="replace")
