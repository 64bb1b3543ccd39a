"""An OpenAI-compatible server with the quirks and faults that $QUIRKS names, joined by +."""

import json
import os
import sys
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

QUIRKS = os.environ.get("QUIRKS", "").split("+")
FIRST, EACH = 0.01, 0.001
in_flight = set()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.whole(200, {"data": [{"id": "ours"}]})

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if asked["model"] != "ours":
            return self.whole(404, {"error": "no such model"})
        if "messages" in asked and "no-chat" in QUIRKS:
            return self.whole(400, {"error": "no chat template"})
        if "strict" in QUIRKS and asked.keys() & {"ignore_eos", "stream_options", "logprobs"}:
            return self.whole(422, {"detail": "unexpected keys"})
        if "crashes" in QUIRKS and "ignore_eos" in asked:
            raise ZeroDivisionError("in the sampler")
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        in_flight.add(threading.get_ident())
        events = list(self.events(asked))
        in_flight.remove(threading.get_ident())
        for pause, event in events:
            time.sleep(pause)
            data = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        return self.wfile.write(b"0\r\n\r\n")

    def events(self, asked):
        is_chat, tokens = "messages" in asked, 3 if "strict" in QUIRKS else asked["max_tokens"]
        has_company = len(in_flight) > 1
        time.sleep(FIRST)
        has_company = has_company or len(in_flight) > 1
        is_mixed = has_company and "mixes" in QUIRKS
        seed = zlib.crc32(str(asked.get("messages") or asked["prompt"]).encode()) + is_mixed
        if is_chat:
            yield 0, {"choices": [{"delta": {"role": "assistant", "content": ""}}]}
        for at in range(tokens):
            if at == 2 and has_company and "breaks" in QUIRKS:
                yield 0, {"error": {"message": "the engine is dead"}}
                return
            word, logprob = f" w{seed + at}", -3 if is_mixed else -1
            word = "" if "empty" in QUIRKS else "!" if "nonsense" in QUIRKS else word
            word = " a" if "stutters" in QUIRKS else word
            logprob = None if "nan" in QUIRKS else logprob
            choice = {"delta": {"content": word}} if is_chat else {"text": word}
            if asked.get("logprobs"):
                of_chat = {"content": [{"token": word, "logprob": logprob}]}
                choice["logprobs"] = of_chat if is_chat else {"tokens": [word], "token_logprobs": [logprob]}
            yield EACH, {"choices": [choice]}
        yield 0, {"choices": [{"finish_reason": "stop" if "strict" in QUIRKS else "length"}]}
        if "stream_options" in asked:
            yield 0, {"choices": [], "usage": {"completion_tokens": tokens}}

    def whole(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(data)


ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
