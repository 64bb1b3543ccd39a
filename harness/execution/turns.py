"""Jobs that are alive at once, and take turns in `probe.measure`.

A turn is short, so that whatever else the machine does meets all sides alike. Between its turns a job is
stopped, as its threads or its engine's processes would take time from the others.
"""

import select
import signal
import socket
import time
import uuid
from collections.abc import Callable
from contextlib import suppress

import psutil

_POLL_SECONDS = 0.05


class Turns:
    """The harness's end, for one job."""

    def __init__(self, timeout: float) -> None:
        self.address = f"\0mlrepro-{uuid.uuid4().hex}"  # abstract, as a scratch folder's path may be too long
        self.supervisor = 0
        self.is_taking_turns = False
        """Meanwhile the job's own clock stands still."""
        self.samples: list[float] = []
        self._timeout = timeout
        self._processes: list[psutil.Process] = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.bind(self.address)
        self._socket.listen()

    def wait_until_ready(self, has_ended: Callable[[], bool], seconds: float) -> bool:
        """Whether the job has come to `probe.measure`, and has warmed up."""
        end = time.monotonic() + seconds
        while not select.select([self._socket], [], [], _POLL_SECONDS)[0]:
            if has_ended() or time.monotonic() > end:
                return False
        with self._socket as listener:
            self._socket, _ = listener.accept()
        self._socket.settimeout(self._timeout)
        self.is_taking_turns = True
        with suppress(psutil.Error):
            self._processes = psutil.Process(self.supervisor).children(recursive=True)
        self._signal(signal.SIGSTOP)
        return True

    def take(self) -> bool:
        """Let it work for one turn. Returns whether it is still there."""
        self._signal(signal.SIGCONT)
        try:
            self._socket.send(b"go")
            reply = self._socket.recv(64)
        except OSError:
            return False
        self._signal(signal.SIGSTOP)
        if reply not in (b"", b"more"):
            self.samples.append(float(reply))
        return bool(reply)

    def close(self) -> None:
        """The job goes on to its end."""
        self._socket.close()
        self._signal(signal.SIGCONT)
        self.is_taking_turns = False

    def _signal(self, number: int) -> None:
        for process in self._processes:
            with suppress(psutil.Error):
                process.send_signal(number)
