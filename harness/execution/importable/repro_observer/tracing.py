"""In a traced run: reports each call of a torch module, with sketches of what went in and came out."""

from __future__ import annotations

import inspect
import os
import threading
from contextlib import suppress
from functools import update_wrapper
from itertools import count
from json import dumps
from time import monotonic
from typing import Any

import torch

from repro_observer import events, imports
from repro_observer.module_names import Names, add_names, names_around
from repro_observer.sketches import sketches


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open_calls: list[dict[str, Any]] = []
        self.names: Names = {}

    def name_of(self, module: Any) -> str:
        if not self.open_calls:
            self.names = names_around(module)
        elif id(module) not in self.names:  # no model has registered it
            add_names(
                module, f"{self.open_calls[-1]['name']}.<{type(module).__name__}>".lstrip("."), self.names
            )
        return self.names[id(module)][1]


class _Tracer:
    def __init__(self) -> None:
        self._thread, self._numbers = _Thread(), count()
        self._parameters: dict[type, list[str]] = {}
        self._is_full = False
        os.register_at_fork(after_in_child=lambda: self._thread.open_calls.clear())

    def begin(self, module: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """The inputs are read now, as the module may change them in place."""
        if self._is_full or _is_recording_graph():
            return None
        around = self._thread.open_calls
        with suppress(Exception):  # no trouble of ours may reach the job
            call = {
                "number": next(self._numbers),
                "within": [each["number"] for each in around],
                "name": self._thread.name_of(module),
                "type": type(module).__name__,
                "inputs": sketches(self._named(module, arguments, options)),
                "weights": sketches(dict([*module._parameters.items(), *module._buffers.items()]), True),
            }
            if not around:  # the process may not live to end it
                self._write(call, ending="unseen")
            around.append(call)
            return call
        return None

    def end(self, call: dict[str, Any], output: Any, ending: str) -> None:
        around = self._thread.open_calls
        around[:] = [each for each in around if each is not call]
        if not around:
            self._thread.names = {}  # or the job could not free its model
        with suppress(Exception):
            self._write(call, outputs=sketches(output), ending=ending)

    def _named(self, module: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> dict[str, Any]:
        """In the order of `forward`, so that it does not matter which were given by keyword."""
        if type(module) not in self._parameters:
            self._parameters[type(module)] = _parameters_of(module)
        names = self._parameters[type(module)]
        given = {names[at] if at < len(names) else f"[{at}]": each for at, each in enumerate(arguments)}
        return {**given, **{name: options[name] for name in names if name in options}, **options}

    def _write(self, call: dict[str, Any], **more: object) -> None:
        line = dumps({"pid": os.getpid(), "time": monotonic(), **call, **more}, separators=(",", ":"))
        descriptor = os.open(events.job["trace"]["file"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        try:
            self._is_full = os.fstat(descriptor).st_size >= events.job["trace"]["max_bytes"]
            if not self._is_full:
                os.write(descriptor, f"{line}\n".encode())
        finally:
            os.close(descriptor)


def install() -> None:
    tracer, original = _Tracer(), torch.nn.Module.__call__
    is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", bool)

    # Hooks would not see keyword arguments, and some of torch's modules take another path if they have one.
    def traced(module: Any, /, *arguments: Any, **options: Any) -> Any:
        call = None if is_compiling() else tracer.begin(module, arguments, options)
        if call is None:
            return original(module, *arguments, **options)
        try:
            output = original(module, *arguments, **options)
        except BaseException:
            tracer.end(call, None, "raised")
            raise
        tracer.end(call, output, "returned")
        return output

    def keep_from_compiler(dynamo: Any) -> None:
        """It then compiles what it would have compiled without us."""
        with suppress(Exception):
            vars(tracer).update(begin=dynamo.disable(tracer.begin), end=dynamo.disable(tracer.end))
            dynamo.eval_frame.skip_code(traced.__code__)

    torch.nn.Module.__call__ = update_wrapper(traced, original)
    imports.after("torch._dynamo", keep_from_compiler)


def _is_recording_graph() -> bool:
    """To read a value would spoil the graph."""
    is_capturing = torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()
    return bool(is_capturing or torch.jit.is_tracing())


def _parameters_of(module: Any) -> list[str]:
    try:
        parameters = inspect.signature(module.forward).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
