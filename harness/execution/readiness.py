"""Waiting until a job's server is ready, and only then letting its client start."""

import json
import math
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil

from harness.execution.ports import Ports

_POLL_SECONDS = 0.1
_ANSWER_SECONDS = 60  # SGLang generates a token for each health check


class Readiness(threading.Thread):
    def __init__(self, supervisor: int, ports: Ports, signal_file: Path) -> None:
        super().__init__(daemon=True)
        self._supervisor, self._ports, self._signal_file = supervisor, ports, signal_file
        self.given_up = threading.Event()
        self.time = math.inf
        self.shared_port: int | None = None
        """One on which a stranger listens too, as SO_REUSEPORT allows."""

    def run(self) -> None:
        pause = _POLL_SECONDS
        while not (self.given_up.wait(pause) or self.shared_port):
            pause = min(1.1 * pause, 1)
            with suppress(psutil.Error, OSError, HTTPException):
                if (addresses := self._ready_addresses()) and not self.given_up.is_set():
                    self.time = time.monotonic()
                    (partial := self._signal_file.with_suffix(".partial")).write_text(json.dumps(addresses))
                    partial.replace(self._signal_file)
                    return

    def _ready_addresses(self) -> list[tuple[str, int]]:
        """Only a socket that the job itself holds is ever asked."""
        listeners = [each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN]
        job = {process.pid for process in psutil.Process(self._supervisor).children(recursive=True)}
        wanted = self._ports.stated or self._ports.possible
        ours = {
            each.laddr for each in listeners if each.laddr and each.pid in job and each.laddr.port in wanted
        }
        ports = {address.port for address in ours}
        for each in listeners:
            if each.laddr and each.laddr.port in ports and each.pid not in job:
                self.shared_port = each.laddr.port
                return []
        addresses = sorted(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(ip, ip), port) for ip, port in ours)
        is_ready = ports >= set(self._ports.stated) and all(_is_healthy(*each) for each in addresses)
        return addresses if is_ready else []


def _is_healthy(host: str, port: int) -> bool:
    connection = HTTPConnection(host, port, timeout=_ANSWER_SECONDS)
    try:
        connection.request("GET", "/health", headers={"User-Agent": "mlrepro", "Connection": "close"})
        response = connection.getresponse()
        response.read(1 << 20)  # a server may raise if its answer is not taken
        return response.status < 500
    finally:
        connection.close()
