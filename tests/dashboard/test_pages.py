"""What the pages show of real jobs, in real Chromium."""

import csv
import io
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.browsing import open_page, serious_findings

MARKUP = '<img src=x id="made">'


@pytest.fixture
def page(browser, cluster):
    opened = open_page(browser, cluster)
    yield opened
    opened.context.close()
    assert opened.errors == []


def test_markup_stays_text_and_so_do_formulas(cluster, page):
    source = """
def main(sc, text: str):
    print(text)
    counter = sc.counter(text)
    sc.range(1).foreach(lambda _: counter.add())
    sc.range(40_000, partitions=2).map(lambda n: (text, n)).group_by_key(2).count()
    return [{text: text, "=1+1": "=SUM(A1)", "n": -3}, {text: " @x", "=1+1": "+1", "n": 2**70}]
"""
    body = {"source": source, "name": MARKUP, "params": {"text": MARKUP}}
    job = cluster.ended(cluster.api.post("/jobs", json=body).json()["id"])
    assert job["state"] == "succeeded", job["error"]
    cluster.api.put(f"/files/marked/{quote(MARKUP)}", content=MARKUP.encode()).raise_for_status()

    page.goto(job["url"])
    expect(page.locator("#name")).to_have_text(MARKUP)
    expect(page.locator("#findings")).to_contain_text(f"The key '{MARKUP}' has about 100%")
    for tab in ("result", "logs", "counters", "program"):
        page.click(f"#tab-{tab}")
        expect(page.locator(f"#panel-{tab}")).to_contain_text("<img src=x")
    assert page.locator("#made").count() == 0
    for path, where in [
        (f"/?q={quote('<img')}", "#list"),
        ("/files/marked", "#rows"),
        (f"/files/marked/{quote(MARKUP)}", "#preview"),
    ]:
        page.goto(path)
        expect(page.locator(where)).to_contain_text(MARKUP)
        assert page.locator("#made").count() == 0

    text = cluster.api.get(f"/jobs/{job['id']}/result?format=csv").content.decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text))) == [
        [MARKUP, "'=1+1", "n"],
        [MARKUP, "'=SUM(A1)", "-3"],
        ["' @x", "'+1", str(2**70)],
    ]


def test_a_failed_job_shows_the_line_and_record_first_and_can_be_resumed(cluster, page):
    job = cluster.run("""
        def main(sc):
            amounts = sc.parallelize(["5", "n/a"], 1)
            return amounts.map(lambda text: int(text)).sum()
    """)
    page.goto(job["url"])
    expect(page.locator("#error mark")).to_contain_text("amounts.map(lambda text: int(text))")
    expect(page.locator("#error dl")).to_contain_text("'n/a'")
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 800})
    assert serious_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#job")).to_contain_text(f"resumes {job['id']}")


def test_the_list_follows_a_job_that_its_page_cancels(cluster, page):
    page.goto("/")
    page.get_by_role("searchbox").fill("endless")
    expect(page.locator("#list")).to_contain_text("No job matches")
    source = "import time\ndef main(sc):\n    time.sleep(600)"
    job = cluster.api.post("/jobs", json={"source": source, "name": "endless"}).json()
    expect(page.locator("#list tbody")).to_contain_text("running")
    other = page.context.new_page()
    other.on("dialog", lambda dialog: dialog.accept())
    other.goto(job["url"])
    other.get_by_role("button", name="Cancel").click()
    expect(other.locator("#state")).to_have_text("cancelled")
    page.bring_to_front()
    expect(page.locator("#list tbody")).to_contain_text("cancelled")


def test_rounds_are_folded_and_series_plotted(cluster, page, sc):
    for number in range(5):
        sc._session.round = number
        sc.range(4, partitions=1).count()
        sc._session.plot(number, loss=1 / (number + 1), gap=float("nan"))
    assert cluster.get(f"/jobs/{sc.job_id}/series")["loss"][-1] == [4, 0.2]
    page.goto(sc.url)
    expect(page.locator("#graph .stage")).to_contain_text(["Rounds 0–3", "Stage 5"])
    expect(page.locator("#series h2")).to_have_text(["loss", "gap"])
    page.locator("#graph .folded").click()
    expect(page.locator("#graph .stage")).to_contain_text(["Rounds 0–2", "Stage 4", "Round 4"])


def test_a_page_that_misses_an_update_loads_the_snapshot_again(page, sc):
    def lose_all_news(socket):
        socket.connect_to_server().on_message(lambda m: '"stages"' in m or socket.send(m))

    page.route_web_socket("**/ws/jobs/**", lose_all_news)
    page.goto(sc.url)
    expect(page.locator("#graph")).to_contain_text("Stages appear")
    sc.range(4, partitions=2).count()
    expect(page.locator("#graph")).to_contain_text("2 of 2")


def test_an_empty_log_says_why(page, cluster, sc):
    sc.range(1, partitions=1).count()
    page.goto(f"/jobs/{sc.job_id}/")
    page.click("#tab-logs")
    expect(page.locator("#no-log")).to_contain_text("program's own goes to its terminal")
    page.click("#tab-attempts")
    page.locator("#attempt-rows [data-attempt]").first.click()
    expect(page.locator("#attempt")).to_contain_text("The attempt has printed nothing.")
