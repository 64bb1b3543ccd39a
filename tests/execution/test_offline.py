"""The guard is tried with Python's audit events alone, so nothing is sent even if it fails."""

SCRIPT = """
import os, socket, sys
import repro_probe as probe

def refused(*event):
    try:
        sys.audit(*event)
    except OSError:
        return True
    return False

with socket.create_server(("127.0.0.1", 0)) as server:
    socket.create_connection(server.getsockname()).close()
    probe.check("names", refused("socket.getaddrinfo", "hub.invalid", 443, 0, 0, 0))
    probe.check("addresses", refused("socket.connect", server, ("192.0.2.1", 443)))
probe.check("hub", os.environ.get("HF_HUB_OFFLINE") == "1")
probe.check("telemetry", os.environ["DO_NOT_TRACK"] == os.environ["VLLM_NO_USAGE_STATS"] == "1")
"""


def test_only_a_scale_that_downloads_may_leave_loopback(lab):
    lab.plain_bug(SCRIPT, allowed={"scale": ["tiny", "full"]})
    for scale, expected in (("tiny", [True] * 4), ("full", [False, False, False, True])):
        assert [check["ok"] for check in lab.run(f"scale={scale}").sides["before"]["checks"]] == expected
