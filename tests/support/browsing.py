"""Real Chromium, which notes every console error."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")


@contextmanager
def chromium():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


def open_page(browser, cluster, *, signed_in=True, **settings):
    """A page in a context of its own. Its `errors` lists what went wrong in it."""
    settings = {"viewport": {"width": 1360, "height": 900}} | settings
    page = browser.new_context(base_url=cluster.url, **settings).new_page()
    page.set_default_timeout(60_000)
    page.errors = []
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    page.on("pageerror", lambda error: page.errors.append(error.stack))
    if signed_in:
        page.goto(cluster.api.post("/me/link").json()["url"])
    return page


def serious_findings(page):
    # Left on, axe would fetch style sheets again in a way that the policy forbids.
    violations = Axe().run(page, options={"preload": False}).response["violations"]
    return [
        (violation["id"], [node["html"][:150] for node in violation["nodes"][:3]])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
