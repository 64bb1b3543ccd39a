"""The ports that a job uses. Each is leased, so that jobs never meet on one."""

import errno
import math
import random
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from harness.errors import SetupError
from harness.execution.leases import Busy, lease
from harness.model import IN_BACKGROUND, Config

# Below the range from which the kernel gives out ports by itself.
_FREE_RANGE = range(21_000, 23_000)
_NUMBER = r"([1-9]\d{1,4})\b(?!\.)"
_SERVED = re.compile(rf"(?:--(?:server[-_])?port[= ]+|(?<![\w$])PORT=|\bport ?= ?)[\"']?{_NUMBER}")
_CALLED = re.compile(rf"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):{_NUMBER}")
_RENDEZVOUS = re.compile(
    r"(?i)(?:(?:master|main_process|nccl)[-_]port\W{1,6}"
    rf"|(?:tcp://|endpoint[= ]|init-addr[= ])[\w.]+:){_NUMBER}"
)
_PROXY = re.compile(r"(?i)proxy[= ]\S+")
_DEFAULTS = {r"accelerate launch|\bdeepspeed ": 29500, r"rdzv.backend[= ]c10d": 29400}
_SERVERS_DEFAULTS = (8000, 30000)  # of uvicorn, and so of most servers; of SGLang


@dataclass(frozen=True)
class Ports:
    variables: dict[str, str]
    """Free ports for those who ask the environment."""
    stated: tuple[int, ...]
    """Where the server's command says that it listens."""
    possible: tuple[int, ...]
    """Where else it may."""


@dataclass(frozen=True)
class NamedPorts:
    """What the text of a job says of its ports."""

    stated: tuple[int, ...]
    names_own_port: bool
    """Whether the server's command uses $PORT."""
    possible: tuple[int, ...]
    must_be_free: tuple[int, ...]
    fixed: tuple[int, ...]


def named_ports(config: Config, code: str) -> NamedPorts:
    """`code` is the text of the job's command, and of the files that it runs."""
    server, code = config.serve or "", _PROXY.sub("", code)
    rendezvous = _found(_RENDEZVOUS, code)
    stated = _found(_SERVED, server)
    served = _found(_SERVED, code)
    called = _found(_CALLED, code) - rendezvous
    names_own_port = re.search(r"\$\{?PORT\b", server) is not None and "PORT=" not in server.replace(
        "_PORT", ""
    )
    defaults = set(_SERVERS_DEFAULTS if server and not (stated or names_own_port) else ())
    launchers = {port for pattern, port in _DEFAULTS.items() if re.search(pattern, code)}
    # A job that starts no server may mean one of the user's. A script's port may be an unused default.
    starts_server = bool(server) or (config.uses_shell and IN_BACKGROUND.search(code) is not None)
    must_be_free = {*(rendezvous if config.uses_shell else ()), *(served | called if starts_server else ())}
    return NamedPorts(
        stated=tuple(stated),
        names_own_port=names_own_port,
        possible=(*served, *called, *defaults),
        must_be_free=tuple(sorted(must_be_free)),
        fixed=tuple(sorted({*rendezvous, *served, *called, *defaults, *launchers})),
    )


@contextmanager
def hold_ports(config: Config, code: str) -> Iterator[Ports]:
    named = named_ports(config, code)
    fixed = [f"port-{port}" for port in named.fixed]
    free = [f"port-{port}" for port in random.sample(_FREE_RANGE, 50) if f"port-{port}" not in fixed]
    with ExitStack() as held:
        if fixed:
            held.enter_context(lease(len(fixed), fixed, "ports", lambda _: False, math.inf))
        for port in filter(is_in_use, named.must_be_free):
            raise SetupError(f"another program uses port {port}; stop it, or use $PORT")
        if not config.uses_shell:
            yield Ports({}, (), ())
            return
        try:
            taken = held.enter_context(lease(2, free, "ports", lambda name: is_in_use(_number(name)), 1))
        except Busy as error:
            raise SetupError(f"no free port: {error}") from error
        own, master = map(_number, taken)
        variables = {"PORT": str(own), "MASTER_PORT": str(master), "PET_MASTER_PORT": str(master)}
        yield Ports(
            {name: value for name, value in variables.items() if name not in config.variables},
            stated=(*named.stated, *([own] if named.names_own_port else [])),
            possible=(own, *named.possible),
        )


def is_in_use(port: int) -> bool:
    """Asks the kernel, and not whoever listens there."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                probe.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return True
    return False


def _found(pattern: re.Pattern[str], text: str) -> set[int]:
    return {port for port in map(int, pattern.findall(text)) if port < 2**16}


def _number(name: str) -> int:
    return int(name.removeprefix("port-"))
