"""SGLang's client, tokenizer, model server and detokenizer in one process, so that batches are repeatable."""

import asyncio
import logging
import socket
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest.mock import Mock, patch

import numpy as np
import sglang
import stand_ins
import torch
from reference import LAYERS
from sglang.backend import runtime_endpoint
from sglang.lang.chat_template import get_chat_template
from sglang.lang.interpreter import ProgramState, StreamExecutor
from sglang.lang.ir import SglSamplingParams

import repro_probe as probe

device: Callable[[], AbstractContextManager[Any]] = nullcontext
if probe.device == "cpu":
    stand_ins.install()
    device = stand_ins.CudaOnCpu

from sglang.srt.managers.detokenizer_manager import DetokenizerManager  # noqa: E402
from sglang.srt.managers.io_struct import DetokenizeReqInput, GenerateReqInput  # noqa: E402
from sglang.srt.managers.router.model_rpc import ModelRpcServer  # noqa: E402
from sglang.srt.managers.tokenizer_manager import TokenizerManager  # noqa: E402
from sglang.srt.server_args import PortArgs, ServerArgs  # noqa: E402

MAX_STEPS = 1000


@dataclass
class Prefill:
    """What the model attended to for one request's prompt."""

    text: str
    ids: list[int]
    cached: int
    rows: torch.Tensor
    """Keys and values as [token, layer, both], with the cached prefix."""


class Server:
    def __init__(self, path: str, tokenizer_path: str, radix_cache: bool) -> None:
        # The reference shares the GPU, and needs room to run.
        args = ServerArgs(path, tokenizer_path, mem_fraction_static=0.7, disable_radix_cache=not radix_cache)
        ports = PortArgs(1, 2, 3, nccl_port=_free_port(), model_rpc_ports=[])
        self._model = ModelRpcServer()
        with device():
            self._model.exposed_init_model(0, args, ports)
        logging.getLogger("model_rpc").addHandler(_Reraise(logging.ERROR))
        self._forward, self._model.model_runner.forward = self._model.model_runner.forward, self._observe
        self.prefills: list[Prefill] = []
        self.tokens: dict[str, list[int]] = {}

        with patch("zmq.asyncio.Context", return_value=Mock(socket=_Socket)):
            self._tokenizer, detokenizer = TokenizerManager(args, ports), DetokenizerManager(args, ports)
        self._tokenizer.executor = None  # prepare images here, not in a pool of processes
        self._router = _Socket()
        self._router.bind(f"tcp://127.0.0.1:{ports.router_port}")
        self._replies = _Socket()
        self._replies.connect(f"tcp://127.0.0.1:{ports.detokenizer_port}")
        self._loop = asyncio.new_event_loop()
        self._detokenizing = self._loop.create_task(detokenizer.handle_loop())

    def generate(self, **body: Any) -> Any:
        """POST /generate. A list of texts arrives in one batch."""
        request = GenerateReqInput(**body)
        request.post_init()
        return self._loop.run_until_complete(self._serve(request))

    def choose(self, before: str, image: bytes | None, after: str, choices: list[str]) -> dict[str, Any]:
        """The client's gen(choices=...), and its scores."""

        def http(url: str, json: dict[str, Any] | None = None, **_: object) -> Mock:
            reply = self.generate(**json) if json else {"model_path": self._tokenizer.model_path}
            return Mock(status_code=200, json=lambda: reply)

        with patch.object(runtime_endpoint, "http_request", http):
            backend, template = sglang.RuntimeEndpoint(""), get_chat_template("default")
            executor = StreamExecutor(backend, {}, SglSamplingParams(), template, False, use_thread=False)
            state = ProgramState(executor)
            state += before
            if image:
                state += sglang.image(image)
            state += after + sglang.gen("choice", choices=choices)
            return {"choice": state["choice"], **state.get_meta_info("choice")}

    def detokenize(self, ids: list[int]) -> list[str | None]:
        """What the HTTP server does with the tokens that it reports log-probabilities for."""
        return self._loop.run_until_complete(self._tokenizer.detokenize(DetokenizeReqInput(ids)))

    def tokenize(self, text: str, image_data: str | None) -> Any:
        """The message, with the image's hash, that the model server would get. It is not delivered."""
        request = GenerateReqInput(text=text, image_data=image_data, sampling_params={})
        request.post_init()

        async def tokenized() -> Any:
            waiting = asyncio.ensure_future(anext(self._tokenizer.generate_request(request)))
            sent = asyncio.create_task(self._router.recv_pyobj())
            (first, *_), _ = await asyncio.wait([waiting, sent], return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()
            return first.result()

        return self._loop.run_until_complete(tokenized())

    def ids(self, message: Any) -> list[int]:
        """The ids that SGLang would look up in its cache. The request is withdrawn before the model runs."""
        with device():
            self._model.handle_generate_request(message)
        return list(self._model.forward_queue.pop().input_ids)

    @contextmanager
    def unprepared_images(self) -> Iterator[None]:
        """An image's own pixels stand for the model's input, which takes far longer to make than its ids."""

        def tiles(image: Any, *_: object) -> Any:
            return np.asarray(image.convert("RGB")).transpose(2, 0, 1)[None]

        processor = self._tokenizer.processor.image_processor
        with (
            patch(f"{TokenizerManager.__module__}.process_anyres_image", tiles, create=True),
            patch.object(processor, "preprocess", lambda image: {"pixel_values": tiles(image)}),
        ):
            yield

    def flush(self) -> None:
        with device():
            self._model.flush_cache()

    def close(self) -> None:
        tasks = asyncio.all_tasks(self._loop)
        for task in tasks:
            task.cancel()
        self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.close()

    async def _serve(self, request: GenerateReqInput) -> Any:
        async def replies() -> list[Any]:
            return [reply async for reply in self._tokenizer.generate_request(request)]

        task = asyncio.create_task(replies())
        for _ in range(MAX_STEPS):
            await asyncio.sleep(0)
            if task.done():
                return task.result()[-1]
            with device():
                for output in self._model.exposed_step(self._router.drain()):
                    self.tokens.update(zip(output.rids, output.output_tokens, strict=True))
                    self._replies.send_pyobj(output)
        raise RuntimeError(f"SGLang did not answer in {MAX_STEPS} steps")

    def _observe(self, batch: Any, mode: Any, *args: Any, **kwargs: Any) -> Any:
        output = self._forward(batch, mode, *args, **kwargs)
        if mode.name == "EXTEND":
            table, pool = batch.req_to_token_pool.req_to_token, batch.token_to_kv_pool.kv_data
            for request, index, length in zip(
                batch.reqs, batch.req_pool_indices, batch.seq_lens, strict=True
            ):
                rows = torch.stack([layer[table[index, :length].long()] for layer in pool[:LAYERS]], dim=1)
                ids, cached = list(request.input_ids), len(request.prefix_indices)
                self.prefills.append(Prefill(request.input_text, ids, cached, rows.flatten(2)))
        return output


_QUEUES: dict[str, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)


class _Socket:
    """A queue in memory, where SGLang's processes would have a ZeroMQ socket."""

    def __init__(self, kind: object = None) -> None:
        self._queue: asyncio.Queue[Any]

    def bind(self, address: str) -> None:
        self._queue = _QUEUES[address]

    connect = bind

    def send_pyobj(self, message: object) -> None:
        self._queue.put_nowait(message)

    async def recv_pyobj(self) -> Any:
        return await self._queue.get()

    def drain(self) -> list[Any]:
        return [self._queue.get_nowait() for _ in range(self._queue.qsize())]


class _Reraise(logging.Handler):
    """The model server logs an exception and carries on, and its client would wait for ever."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().startswith("Exception in"):
            raise


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
