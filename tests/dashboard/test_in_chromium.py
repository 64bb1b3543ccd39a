"""The site from file://, in a real browser."""

import random
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from benchmarks.nights import FIRST_NIGHT, write_night
from support import toy

pytestmark = pytest.mark.browser

HOSTILE = "<script>document.title='run'</script><img src=x onerror=alert(1)> =1+1 \x1b[2J"
GPU = {"device": "cuda", "gpus": [{"index": 0, "uuid": "", "name": "H100", "memory_bytes": 1}]}


def site(lab):
    assert lab.repro("report").status == 0
    return (lab.root / "dashboard/index.html").as_uri()


@pytest.fixture
def month(lab):
    draw, results = random.Random(0), lab.root / "results"
    for night in range(30):
        back, rate = night >= 29, (100 if night < 24 else 85) * draw.gauss(1, 0.02)
        states = {"before": "reproduced", "after": "fixed"}
        latest = {"latest": "not-fixed" if back else "fixed"}
        packages = {"toy": "3.0" if back else "2.0"}
        write_night(
            results, night, states | latest, bug="back", packages=packages, params={"backend": "verl"}
        )
        write_night(results, night, states, bug="slow", rate=rate, params={"backend": "vllm"}, **GPU)
        write_night(results, night, states, bug="calm", params={"backend": "vllm"})
    return site(lab)


def test_what_changed_comes_first(page, month):
    page.goto(month)
    expect(page.locator("h1")).to_contain_text("2 changes need a person")
    for text in ("the bug is back in toy 3.0", "toy 2.0 → 3.0", "% slower"):
        expect(page.get_by_text(text).first).to_be_in_viewport()
    expect(page.locator("#stale")).to_be_visible()
    # Signs, not only colours.
    assert page.locator("tr", has_text="back").locator(".mark").all_inner_texts()[:2] == ["✗", "✓"]
    assert page.locator("tr", has_text="slow").locator(".mark").all_inner_texts()[:7] == [*"▼▼▼▼▼▼✓"]


def test_filters_have_links(page, month):
    page.goto(month)
    rows = page.locator("tbody tr:visible th a")
    page.locator("select[name=backend]").select_option("vllm")
    expect(rows).to_have_text(["slow", "calm"])
    page.locator("select[name=device]").select_option("cuda")
    page.goto(page.url)
    expect(rows).to_have_text(["slow"])
    expect(page.locator(".changes li:visible")).to_have_count(1)
    expect(page.get_by_role("status")).to_have_text(
        "These filters hide 1 change (1 needs a person) and 2 rows."
    )
    page.locator("select[name=verdict]").select_option("not-fixed")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.goto(f"{month}?verdict=not-fixed")
    expect(rows).to_have_text(["back"])
    for shown, bugs in (("person", ["back", "slow"]), ("slower", ["slow"]), ("flaky", [])):
        page.goto(f"{month}?show={shown}")
        expect(rows).to_have_text(bugs)


def test_a_filter_shows_what_is_applied_after_two_steps_back(page, month):
    page.goto(month)
    backend = page.locator("select[name=backend]")
    for value in ("verl", "vllm"):
        backend.select_option(value)
    page.locator("tbody").get_by_text("calm").click()
    page.wait_for_url("**/calm.html*")
    # Later, or the page may be gone before evaluate has answered.
    page.evaluate("setTimeout(() => history.go(-2), 100)")
    page.wait_for_url("**backend=verl")
    expect(page.locator("tbody tr:visible th a")).to_have_text(["back"])
    expect(backend).to_have_value("verl")


def test_the_grid_is_one_tab_stop_and_hides_no_focus(page, month):
    page.set_viewport_size({"width": 600, "height": 300})
    page.goto(month)
    expect(page.locator(".grid a[tabindex='0']")).to_have_count(1)
    page.locator(".grid a").first.focus()
    on_top = """() => {
        const box = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(box.x + 3, box.y + 3) === document.activeElement;
    }"""
    for key in ("End", "ArrowDown", "ArrowDown", *["ArrowLeft"] * 20, "ArrowUp", "ArrowUp"):
        page.keyboard.press(key)
        assert page.evaluate(on_top), key
    expect(page.locator(":focus")).to_have_attribute("aria-label", "Jan 22: as expected")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("columnheader", name="Jan 22")).to_be_in_viewport()
    page.keyboard.press("Tab")
    expect(page.locator(".grid :focus")).to_have_count(0)


def test_a_link_lands_on_an_old_change(page, lab):
    for night in range(8):
        states = {"before": "reproduced", "after": "masked" if night % 2 else "fixed"}
        write_night(lab.root / "results", night, states, packages={"toy": f"{night}.0"})
    page.goto(site(lab).replace("index.html", "bugs/toy.html"))
    oldest = page.locator(".changes li").last.get_attribute("id")
    page.goto(f"{page.url}#{oldest}")
    expect(page.locator(f"#{oldest}")).to_be_in_viewport()


@pytest.mark.parametrize(
    ("scheme", "background"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(13, 17, 23)")]
)
def test_charts_are_drawn_in_both_schemes(page, month, scheme, background):
    page.emulate_media(color_scheme=scheme)
    page.goto(month)
    page.locator("tbody").get_by_text("slow", exact=True).click()
    expect(page.locator("body")).to_have_css("background-color", background)
    drawn = page.locator(".chart:has(canvas) figcaption")
    expect(drawn).to_contain_text(["Throughput", "Peak host memory", "Speed relative to before"])
    expect(drawn.first).to_contain_text("On the scenario itself")
    page.locator(".u-over").first.hover()
    expect(page.locator(".u-legend").first).to_contain_text(" to ")


@pytest.mark.parametrize("name", ["index.html", "bugs/slow.html", "bugs/back.html"])
def test_pages_fit_a_phone(page, month, name):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(month.replace("index.html", name))
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_real_run_shows_all_of_its_evidence(page, lab):
    sides = {"after": {"patch": "fix.patch"}, "mask": {"patch": "mask.patch", "expect": "masked"}}
    stand_ins = [{"name": "kernel", "detail": "plain Python"}]
    lab.bug(
        f"print('é <b>')\n{toy.SCRIPT}",
        sides=sides,
        stand_ins=stand_ins,
        patches={"mask.patch": toy.patch(toy.MASK)},
    )
    lab.run()
    lab.run("count=0,1")
    page.goto(site(lab))
    page.locator("tbody").get_by_text("toy").click()
    series = page.locator("section[id^=series]")
    for text in (
        "ZeroDivisionError",
        "toy/core.py:5 in mean",
        "✓ mean is right",
        "toy 1.0, patched",
        "a check shows that the output is wrong",
        "a fix must not break: count=3",
        "the host memory of before",
        "it measures no throughput",
        "mean is right: got -1.0",
        toy.RIGHT,
        "kernel: plain Python",
        "repro run toy",
    ):
        expect(series.get_by_text(text).first).to_be_visible()
    expect(page.locator("#sweeps tbody td")).to_have_text(
        ["BUG", "pass", "fixed", "unaffected", "masked", "unaffected"]
    )
    expect(series.locator(".diff summary").first).to_contain_text("toy/core.py")
    expect(series.locator(".diff .added").first).to_contain_text(toy.RIGHT)
    page.locator("#sweeps select[name=label1]").select_option("before")
    page.locator("#sweeps select[name=column]").select_option("count=1")
    page.locator("#sweeps tbody a:visible").click()
    expect(page.locator("h1")).to_contain_text("toy count=1")
    page.get_by_role("link", name="log").first.click()
    expect(page.locator("body")).to_contain_text("é <b>")
    page.go_back()


def test_an_output_that_differs_is_shown(page, lab):
    lab.bug(f"{toy.SCRIPT}probe.record('mean', mean)", patches={"fix.patch": toy.patch("return 0.0")})
    lab.run()
    page.goto(site(lab).replace("index.html", "bugs/toy.html"))
    expect(page.locator("dt:text-is('Output') + dd")).to_contain_text("mean differs")


def test_error_text_stays_text(page, lab):
    named = {
        "bug": HOSTILE,
        "title": HOSTILE,
        "params": {"backend": HOSTILE},
        "report": "javascript:alert(1)",
    }
    write_night(
        lab.root / "results",
        0,
        {"before": "reproduced", "after": "masked", HOSTILE: "fixed"},
        message=HOSTILE,
        **named,
    )
    site(lab)
    for file in lab.root.glob("dashboard/**/*.html"):
        page.goto(file.as_uri())
        expect(page.locator("main")).to_contain_text(HOSTILE.replace("\x1b", r"\x1b"))
        assert page.title() != "run"
        assert page.locator("img, a[href^=javascript], script:not([src]):not([type])").count() == 0


@pytest.mark.parametrize(
    ("hours", "heading"), [(20, "Nothing needs a person"), (29, "No results from last night")]
)
def test_an_all_clear_lasts_a_day(page, lab, hours, heading):
    write_night(lab.root / "results", 0, {"before": "reproduced", "after": "fixed"})
    page.clock.set_fixed_time(FIRST_NIGHT + timedelta(hours=hours))
    page.goto(site(lab))
    expect(page.locator("h1")).to_contain_text(heading)
    assert heading in page.title()


def test_a_tab_that_is_left_open_warns(page, lab):
    write_night(lab.root / "results", 0, {"before": "reproduced", "after": "fixed"})
    page.clock.install(time=FIRST_NIGHT + timedelta(hours=20))
    page.goto(site(lab))
    expect(page.locator("#stale")).to_be_hidden()
    page.clock.fast_forward("07:00:00")
    expect(page.locator("#stale")).to_be_visible()


def test_the_empty_state_says_what_to_do(page, lab):
    page.goto(site(lab))
    expect(page.get_by_text("make nightly")).to_be_visible()
