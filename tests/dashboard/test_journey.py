"""A newcomer's whole way through the pages, in real Chromium."""

import json
import re
from collections import Counter
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browsing import open_page, serious_findings
from tests.support.waiting import until

TEXT = "".join(f"shoal of {n % 7} fish and {n % 13} more\n" for n in range(3000))
PROGRAM = """\
import os, time

def held(pair, gate):
    while not os.path.exists(gate):
        time.sleep(0.05)
    return pair

def main(sc, input: str, gate: str, parts: int = 6):
    counts = sc.read_text(input, parts).flat_map(str.split).frequencies().cache()
    counts.count()
    print("counted")
    return dict(counts.map(lambda pair: held(pair, gate)).collect())
"""


def test_from_signing_in_to_a_result_that_outlives_a_node_and_web(start_cluster, browser, tmp_path):
    cluster = start_cluster("--nodes", 3, "--slots", 1)
    cluster.api.put("/users/ops", json={"role": "admin", "password": "a long passphrase"})
    page = open_page(browser, cluster, signed_in=False)
    page.goto("/files/")
    assert serious_findings(page) == []
    page.get_by_label("Name").fill("ops")
    page.get_by_label("Password").fill("a long passphrase")
    page.keyboard.press("Enter")

    expect(page.locator("#rows")).to_contain_text("Nothing is stored")
    book = {"name": "book.txt", "mimeType": "text/plain", "buffer": TEXT.encode()}
    page.get_by_label("Upload files").set_input_files(book)
    page.get_by_role("link", name="book.txt").click()
    expect(page.locator("#preview")).to_contain_text("shoal of 0 fish")
    expect(page.locator("#rows")).to_contain_text("node-1, rack-1")
    assert serious_findings(page) == []

    page.goto("/submit/")
    program = {"name": "count.py", "mimeType": "text/x-python", "buffer": PROGRAM.encode()}
    page.get_by_label("Upload a .py file").set_input_files(program)
    page.get_by_role("button", name="Pick a file for input").click()
    page.get_by_role("button", name="book.txt").click()
    page.fill("#id-param-gate", str(tmp_path / "open"))
    page.fill("#id-param-parts", "six")
    page.click("#run")
    expect(page.locator("#error-param-parts")).to_contain_text("a whole number, not 'six'")
    expect(page.locator("#id-param-input")).to_have_value("shoal://book.txt")
    assert serious_findings(page) == []
    page.fill("#id-param-parts", "6")
    page.click("#run")

    page.wait_for_url(re.compile("/jobs/"))
    job = page.url.split("/")[-2]
    page.evaluate("window.neverReloaded = true")
    expect(page.locator('#graph [data-stage="1"]')).to_contain_text("6 of 6")
    page.get_by_role("tab", name="Logs").click()
    expect(page.locator("#log")).to_contain_text("counted")
    expect(page.locator("#graph .stage.running")).to_contain_text("collect")
    page.get_by_role("tab", name="Attempts").click()
    page.get_by_label("State or cause").select_option("running")
    page.locator("#attempt-rows [data-attempt]").first.click()

    def stack_shows_the_users_function():
        with page.expect_response(re.compile("/stack")) as answer:
            page.get_by_role("button", name="Show the current stack").click()
        return "in held" in answer.value.text()

    until(stack_shows_the_users_function)
    expect(page.locator("#attempt")).to_contain_text("in held")
    assert serious_findings(page) == []
    page.keyboard.press("Escape")

    driver = cluster.get(f"/jobs/{job}")["driver_node"]
    cached = [a for a in cluster.attempts(job) if a["stage"] == 2 and a["node"] != driver]
    cluster.kill(victim := cached[0]["node"])
    expect(page.locator("#findings")).to_contain_text(f"{victim} was lost")
    # Chromium itself logs each call that fails, so what comes while web is away is set apart.
    assert [error for error in page.errors if "409" not in error] == []
    with page.expect_websocket():
        cluster.kill("web")
    (tmp_path / "open").touch()
    expect(page.locator("#state")).to_have_text("succeeded")
    assert all(re.search("WebSocket|Failed to load", error) for error in page.errors)
    page.errors.clear()

    reruns = [a for a in cluster.attempts(job) if a["cause"] == "rerun"]
    assert any(attempt["stage"] == 2 for attempt in reruns)
    expect(page.locator('#graph [data-stage="2"]')).to_contain_text("rerun")
    page.get_by_label("State or cause").select_option("rerun")
    expect(page.locator("#attempt-rows tbody tr")).to_have_count(len(reruns))
    page.get_by_role("tab", name="Result").click()
    expect(page.locator("#result-table")).to_contain_text("fish")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download JSON").click()
    assert json.loads(Path(download.value.path()).read_text()) == Counter(TEXT.split())
    page.get_by_role("button", name="Show as a chart").click()
    expect(page.locator("#result-chart")).to_contain_text("3000")
    assert page.evaluate("window.neverReloaded")
    assert serious_findings(page) == []

    page.get_by_role("link", name="Cluster").click()
    expect(page.locator("#events")).to_contain_text(f"{victim} is lost")
    page.get_by_role("button", name="Drain node-2").click()
    expect(page.locator("#racks tr", has_text="node-2")).to_contain_text("drained")
    assert serious_findings(page) == []
    assert cluster.get("/audit")["items"][0]["what"] == "drain"
    assert page.errors == []
