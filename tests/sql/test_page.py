from playwright.sync_api import expect

from tests.support.browsing import CHROMIUM, chromium, open_page, serious_findings
from tests.support.needs import need


def test_the_page_names_a_table_and_answers_a_query(cluster, tmp_path):
    need(CHROMIUM, "Chromium")
    (tmp_path / "sales.csv").write_text("region,cents\n<b>north</b>,5\nsouth,7\nsouth,1\n")
    with chromium() as browser:
        page = open_page(browser, cluster)
        page.goto("/sql/")
        page.fill("#name", "page_sales")
        page.fill("#path", str(tmp_path / "sales.csv"))
        page.click("#define button")
        expect(page.locator("#tables")).to_contain_text("BIGINT")

        def run(query):
            page.evaluate(
                "q => document.querySelector('.CodeMirror').CodeMirror.setValue(q)", query
            )
            page.click("#run")

        page.fill("#params", '{"least": 1}')
        run("SELECT region, sum(cents) FROM page_sales WHERE cents > $least GROUP BY 1 ORDER BY 1")
        expect(page.locator("#rows td")).to_have_text(["<b>north</b>", "5", "south", "7"])
        expect(page.locator("#chart .meter")).to_have_count(2)
        expect(page.locator("#plan")).to_contain_text("scan page_sales")
        job = cluster.api.get(page.get_attribute("#status a", "href").rstrip("/")).json()
        assert job["state"] == "succeeded"
        assert serious_findings(page) == []
        run("SELECT DATE '2024-01-01' + cents::INT, cents FROM page_sales")
        expect(page.locator("#chart canvas")).to_be_visible()
        run("SELECT\n  cent FROM page_sales")
        expect(page.get_by_role("alert")).to_contain_text("line 2, column 3")
        assert page.errors == []
