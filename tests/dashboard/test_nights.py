"""From real nights to the page. Days pass by dating back what is stored."""

import json
import re
import shlex
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from support import toy

pytestmark = pytest.mark.browser


def days_pass(lab, days=1):
    def earlier(found):
        return f'"{found[1]}":"{(datetime.fromisoformat(found[2]) - timedelta(days)).isoformat()}"'

    for file in lab.root.glob("results/*/records.jsonl"):
        file.write_text(re.sub(r'"(time|during)":"(20[^"]+)"', earlier, file.read_text()))


def night(lab, *words):
    if (lab.root / "results").exists():
        days_pass(lab)
    return lab.repro("nightly", "toy", "timing_seconds=0", *words)


def visit(page, lab):
    page.goto((lab.root / "dashboard/index.html").as_uri())


def marks(page):
    return "".join(each or " " for each in page.locator(".grid tbody td").all_inner_texts())


def command(page, label):
    return shlex.split(page.locator(f"dt:text-is('{label}') + dd code").first.inner_text())[1:]


def test_a_crash_on_latest_is_told_on_a_phones_first_screen_and_can_be_repeated(page, lab):
    lab.bug(latest=["toy"], sides={})
    night(lab)
    crashing = toy.files(f"print('about to divide')\n{toy.BUGGY}")
    lab.index.add("toy", "3.0", crashing, ["bolt"], uploaded="2024-07-01")
    assert night(lab).status == 1
    page.set_viewport_size({"width": 360, "height": 640})
    visit(page, lab)
    for text in (
        "bug is back in toy 3.0",
        "First bad night",
        "Last good night",
        "toy 2.0 → 3.0",
        "repro run",
    ):
        expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)

    lab.index.add("toy", "4.0", toy.files(toy.RIGHT), ["bolt"], uploaded="2024-08-01")
    repeat = command(page, "Repeat with")
    assert "device=cpu" in repeat
    latest = lab.repro(*repeat, "--json").sides["latest"]
    assert (latest["verdict"], latest["changed_packages"]["toy"]) == ("not-fixed", ["1.0", "3.0"])

    page.locator(".changes .open h3 a").click()
    expect(page.locator(".changes li:target")).to_be_in_viewport()
    expect(page.locator("#searches")).to_contain_text("toy 2.0 → 3.0")
    page.locator(".whole", has_text="Last good night").get_by_role("link").click()
    expect(page.get_by_text("Last good night before")).to_be_visible()
    expect(page.get_by_text("its log is empty").first).to_be_visible()
    page.get_by_role("link", name="Later").click()
    expect(page.get_by_text("First bad night")).to_be_visible()
    card = page.locator("article", has_text="toy 3.0")
    downloaded = lab.root / "dashboard/nights" / card.get_by_text("all packages").get_attribute("href")
    card.get_by_role("link", name="log").first.click()
    expect(page.locator("body")).to_contain_text("about to divide")

    # A repeat is no night: it neither closes the change nor, later, opens it again.
    assert night(lab).status == 0
    again = lab.repro("run", "toy", "--side=latest", f"--lock={downloaded}", "--json")
    assert again.verdicts == {"latest": "not-fixed"}
    assert not any(each["open"] for each in lab.repro("history", "--json").json["changes"])
    lab.repro("report")
    page.goto((lab.root / "dashboard/bugs/toy.html").as_uri())
    expect(page.locator("section[id^=series]").first.locator(".now")).to_contain_text("latest fixed")


def test_a_bug_that_the_nightly_left_out_withdraws_the_all_clear(page, lab):
    lab.bug()
    lab.bug(name="other")
    night(lab, "other")
    days_pass(lab)
    assert night(lab).status == 0
    visit(page, lab)
    expect(page.locator("h1")).to_have_text("? 1 bug did not run last night")
    expect(page.get_by_text("other on cpu")).to_be_visible()


def test_a_timeout_says_so_and_where(page, lab):
    lab.bug(patches={"fix.patch": toy.patch("import time\ntime.sleep(600)")}, control=None, timeout=3)
    assert night(lab).status == 3
    visit(page, lab)
    expect(page.locator(".changes h3")).to_have_text("toy after: timed out")
    page.locator(".grid a.timeout").click()
    expect(page.locator("article", has_text="timed out").locator(".innermost")).to_contain_text(
        "time.sleep(600)"
    )


def test_a_skipped_day_is_a_gap_and_a_run_by_hand_is_no_nightly(page, lab):
    lab.bug()
    night(lab)
    days_pass(lab)
    night(lab)
    visit(page, lab)
    assert marks(page) == "✓ ✓"
    expect(page.locator("thead .gap")).to_contain_text("no nightly")
    expect(page.locator("#stale")).to_be_hidden()

    days_pass(lab, 4)
    lab.run("timing_seconds=0")
    lab.repro("report")
    visit(page, lab)
    expect(page.locator("thead .gap")).to_contain_text(
        ["no nightly", re.compile(r"for.3.days"), "no nightly"]
    )
    expect(page.locator("#stale")).to_contain_text("The nightly has stopped")
    expect(page.locator("h1")).to_contain_text("No results from last night")


def test_every_night_of_a_slowdown_is_marked(page, lab):
    work = "probe.measure('means/s', lambda: time.sleep(0.03) or 1 + toy.mean(values))"
    lab.bug(f"import time\n{toy.SCRIPT}{work}", latest=["toy"], sides={})
    for _ in range(7):
        night(lab)
    slow = toy.files(f"import time; time.sleep(0.1); {toy.RIGHT}")
    lab.index.add("toy", "3.0", slow, ["bolt"], uploaded="2024-07-01")
    statuses = [night(lab, "--search-minutes=0").status for _ in range(3)]
    assert statuses[-1] == 1
    visit(page, lab)
    assert marks(page)[:3] == "▼▼▼"
    expect(page.locator(".grid .now")).to_contain_text("% slower")
    page.locator(".grid a.mark").first.click()
    expect(page.locator(".changes .open", has_text="latest")).to_contain_text(
        re.compile("Holds on.*slower", re.S)
    )
    page.locator("nav").get_by_text("toy").click()
    expect(page.locator("figcaption").first).to_contain_text(
        re.compile(r"control \(count=3\).*% below before")
    )


def test_a_flaky_side_is_accepted_after_a_good_night(page, lab):
    switch = lab.root / "fails"
    flaky = f"import os\nif os.path.exists({json.dumps(str(switch))}):\n    {toy.MASK}\n{toy.RIGHT}"
    lab.bug(patches={"fix.patch": toy.patch(flaky)})

    def night_that(fails):
        switch.touch() if fails else switch.unlink(missing_ok=True)
        return night(lab).status

    assert [night_that(fails) for fails in (False, True, False)] == [0, 1, 0]
    visit(page, lab)
    assert marks(page) == "~✗✓"
    for text in ("flaky", "Failed on", "1 of 2 nights", "got -1.0"):
        expect(page.locator(".changes li")).to_contain_text(text)
    lab.repro("accept", "00000000", "--note=x").assert_refused("no change")
    assert lab.repro(*command(page, "If it is known")).status == 0
    assert night_that(fails=True) == 0
    visit(page, lab)
    expect(page.get_by_text("1 accepted")).to_be_visible()
