"""An OpenAI-compatible server on loopback, whose delays are known: `paced_server.py PORT FIRST EACH`.

The first token comes FIRST seconds after the request, and another every EACH seconds. Every tenth request
is three times as slow in both, so that a p99 is not the median.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

SLOW_EVERY, SLOW_BY = 10, 3
_requests = count()


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"data": [{"id": "paced"}]}')

    def do_POST(self) -> None:
        began, factor = time.perf_counter(), 1 if next(_requests) % SLOW_EVERY else SLOW_BY
        tokens = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["max_tokens"]
        self.send_response(200)
        self.end_headers()
        self._send({"role": "assistant", "content": ""})
        for at in range(tokens):
            due = began + factor * (float(sys.argv[2]) + at * float(sys.argv[3]))
            time.sleep(max(0, due - time.perf_counter()))
            self._send({"content": " word"}, "length" if at + 1 == tokens else None)
        self.wfile.write(b"data: [DONE]\n\n")

    def _send(self, delta: dict[str, str], finish_reason: str | None = None) -> None:
        event = {"choices": [{"delta": delta, "finish_reason": finish_reason}]}
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
