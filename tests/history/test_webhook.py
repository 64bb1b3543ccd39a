import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support import toy

pytestmark = pytest.mark.slow

MASKED = {"fix.patch": toy.patch(toy.MASK)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.answer == 200:
            self.server.posts.append(body)
        self.send_response(self.server.answer)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(lab):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.answer = [], 200
        lab.variables["REPRO_WEBHOOK"] = f"http://127.0.0.1:{server.server_port}/t0ps3cret"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def night(lab):
    return lab.repro("nightly", "toy")


def told(hook):
    return [[change["headline"] for change in post["changes"]] for post in hook.posts]


def test_each_change_is_posted_once(lab, hook):
    for patches in ({}, MASKED, MASKED, {}, {}):
        lab.bug(f"import os\nprint(os.environ)\n{toy.SCRIPT}", patches=patches)
        night(lab)
    assert told(hook) == [["fixed → masked"], ["masked → fixed"]]
    assert "1 change needs a person" in hook.posts[0]["text"] and "repro run toy" in hook.posts[0]["text"]
    stored = [*lab.root.glob("results/**/*.*"), *lab.root.glob("dashboard/**/*.*")]
    assert stored and not any(b"t0ps3cret" in path.read_bytes() for path in stored)


@pytest.mark.parametrize("answer", [500, 302])
def test_what_was_not_taken_is_posted_on_the_next_night(lab, hook, answer):
    lab.bug(patches=MASKED)
    night(lab)
    lab.bug()
    hook.answer = answer
    refused = night(lab)
    assert refused.status == 3 and str(answer) in refused.err and "t0ps3cret" not in refused.err
    hook.answer = 200
    assert night(lab).status == 0
    assert told(hook)[1:] == [["masked → fixed"]]


def test_an_error_cannot_mention_anyone(lab, hook):
    lab.bug(patches={"fix.patch": toy.patch("raise KeyError('<!everyone>')")})
    night(lab)
    assert "&lt;!everyone&gt;" in hook.posts[0]["text"]


def test_a_night_that_ran_nothing_is_told(lab, hook):
    lab.bug(gpus=1)
    night(lab)
    assert "Every bug was skipped" in hook.posts[0]["text"]


@pytest.mark.parametrize(
    "address", ["file:///tmp/x", "127.0.0.1/x", "http://127.0.0.1:x/", "http://a:b@127.0.0.1/"]
)
def test_a_bad_address_is_refused_before_the_night(lab, address):
    lab.bug()
    lab.repro("nightly", "toy", "--webhook", address).assert_refused("--webhook")
    assert not (lab.root / "results").exists()


def test_a_regression_is_never_posted_under_an_all_clear(lab, hook):
    lab.bug(patches=MASKED)
    lab.bug(name="other")
    hook.answer = 500
    night(lab)
    hook.answer = 200
    lab.repro("nightly", "other")
    assert hook.posts[0]["text"].startswith("mlrepro: 1 change needs a person")
