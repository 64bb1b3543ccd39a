"""Keeps a script's Python code on loopback. A guard against stray hub and telemetry calls, not a sandbox."""

from __future__ import annotations

import errno
import ipaddress
import socket
import sys
from typing import Any


def is_local(host: object) -> bool:
    if isinstance(host, bytes):
        host = host.decode(errors="replace")
    if host in (None, "", "localhost", socket.gethostname()):
        return True
    try:
        address = ipaddress.ip_address(str(host))
    except ValueError:
        return False
    return address.is_loopback or address.is_unspecified


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and arguments[0].family in _INTERNET:
        host = arguments[1][0]
    else:
        return
    if not is_local(host):
        print(f"mlrepro: refused to reach {host}: this scale runs offline", file=sys.stderr)
        raise OSError(errno.ENETUNREACH, f"this scale runs offline, so {host} cannot be reached")


_INTERNET = (socket.AF_INET, socket.AF_INET6)


def enforce() -> None:
    sys.addaudithook(_audit)
