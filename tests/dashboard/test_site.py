import re

from benchmarks.nights import write_night

STATES = {"before": "reproduced", "after": "fixed"}


def test_every_link_leads_to_a_file_of_the_site(lab):
    for night in range(40):
        write_night(lab.root / "results", night, STATES | ({"after": "masked"} if night == 1 else {}))
    write_night(lab.root / "results", 0, STATES, bug="../Odd name", comparison="../../x")
    assert lab.repro("report", "--out", "site").status == 0
    pages = list(lab.root.rglob("*.html"))
    # The first page, two bugs, the odd one's night, 30 recent nights and the two on which `after` changed.
    assert len(pages) == 1 + 2 + 1 + 30 + 2
    for page in pages:
        for link in re.findall(r'(?:href|src)="(?!data:)([^"#]+)', page.read_text()):
            target = (page.parent / link).resolve()
            assert target.is_file() and target.is_relative_to(lab.root / "site"), (page, link)


def test_a_shift_in_memory_is_listed_marked_and_charted(lab):
    for night in range(13):
        write_night(lab.root / "results", night, STATES, mib={"host": 500 if night < 10 else 600})
    assert lab.repro("report").status == 0
    first, own = ((lab.root / "dashboard" / page).read_text() for page in ("index.html", "bugs/toy.html"))
    assert "20% more host memory" in first and re.search(r'<a [^>]*class="mark larger"', first)
    assert "Peak host memory in MiB" in own and "600 MiB of host memory" in own


def test_a_record_cannot_publish_a_file_from_outside_its_folder(lab):
    file = write_night(lab.root / "results", 0, STATES) / "records.jsonl"
    secret = lab.write("secret.txt", "not for the site")
    linked, renamed = file.parent.glob("logs/*")
    linked.unlink()
    linked.symlink_to(secret)
    file.write_text(file.read_text().replace(f"logs/{renamed.name}", "../../secret.txt"))
    assert lab.repro("report").status == 0
    assert not list(lab.root.glob("dashboard/logs/*"))


def test_rebuilding_drops_old_pages_and_keeps_other_files(lab):
    write_night(lab.root / "old", 0, STATES, bug="gone")
    lab.write("dashboard/CNAME", "mine")
    lab.repro("report", "--results", "old")
    assert (lab.root / "dashboard/bugs/gone.html").exists()
    lab.repro("report")
    assert not (lab.root / "dashboard/bugs/gone.html").exists()
    assert (lab.root / "dashboard/CNAME").read_text() == "mine"
    lab.repro("report", "--results", "typo").assert_refused("typo")


def test_the_site_never_overwrites_results_or_someone_s_files(lab):
    lab.bug()
    lab.repro("nightly", "toy", "--results", "site/nights", "--out", "site").assert_refused(
        "where results lie"
    )
    lab.repro("report")
    kept = write_night(lab.root / "dashboard/logs/archive", 0, STATES)
    lab.repro("report").assert_refused("where results lie")
    mine = lab.write("notes/summary.md", "mine")
    lab.repro("nightly", "toy", "--out", "notes").assert_refused("summary.md")
    assert ((kept / "records.jsonl").exists(), mine.read_text()) == (True, "mine")
