"""How live and how light the pages are: `python -m benchmarks.pages [latency] [large] [crowd]`."""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from pathlib import Path

import websockets

from tests.support.browsing import chromium, open_page
from tests.support.clusters import Cluster

# Notes when the page first shows each count of finished tasks.
WATCH = """() => {
  window.seen = [];
  const facts = document.querySelector("#facts");
  const done = () => parseInt(facts.querySelectorAll("dd")[1].textContent);
  new MutationObserver(() => seen.push([done(), Date.now()]))
    .observe(facts, { subtree: true, childList: true, characterData: true });
}"""


def latency(cluster: Cluster) -> None:
    """From a task's last line, by the machine's clock, until the page counts it as done."""
    with chromium() as browser, cluster.connect() as sc:
        page = open_page(browser, cluster)
        page.goto(sc.url)
        page.wait_for_selector("#facts dd")
        page.evaluate(WATCH)
        tasks = sc.range(200, partitions=200)
        ends = sorted(tasks.map(lambda n: time.sleep(0.02 + n % 7 / 70) or time.time()).collect())
        page.wait_for_timeout(1000)
        seen = page.evaluate("seen")
    delays = [
        next(at for done, at in seen if done > index) - 1000 * end for index, end in enumerate(ends)
    ]
    cuts = statistics.quantiles(delays, n=20)
    print(f"task's end to page: median {cuts[9]:.0f} ms, 95th percentile {cuts[18]:.0f} ms")


def large(cluster: Cluster) -> None:
    with cluster.connect() as sc:
        sc.range(100_000, partitions=100_000).count()
    with chromium() as browser:
        page = open_page(browser, cluster)
        started = time.monotonic()
        page.goto(f"{sc.url}#attempts", wait_until="commit")
        page.wait_for_selector("#graph .stage:has-text('100,000 of 100,000')")
        usable = time.monotonic() - started
        stored = cluster.api.get(f"/jobs/{sc.job_id}/timeline.csv").text.count("\n") - 1
        started = time.monotonic()
        page.reload(wait_until="commit")
        page.wait_for_selector(f"#attempt-count:has-text('of {stored:,} attempts')")
        whole = time.monotonic() - started
        page.get_by_label("Partition").fill("99999")
        page.locator("[data-attempt^='1.99999.']").first.click()
        page.wait_for_selector("#attempt:has-text('partition 99999')")
    print(f"100,000 tasks: usable in {usable:.2f} s, all {stored:,} attempts in {whole:.2f} s")


def crowd(cluster: Cluster) -> None:
    """The pages are their sockets and first calls: browsers would take this machine's cores."""
    headers = {"Authorization": f"Bearer {cluster.token}"}

    async def read(socket: websockets.ClientConnection) -> int:
        count = 0
        async for _ in socket:
            count += 1
        return count

    async def timed(pages: int) -> float:
        with cluster.connect() as sc:
            async with AsyncExitStack() as stack:
                url = f"{cluster.url.replace('http', 'ws')}/ws/jobs/{sc.job_id}/"
                readers = []
                for _ in range(pages):
                    opening = websockets.connect(url, additional_headers=headers, proxy=None)
                    socket = await stack.enter_async_context(opening)
                    readers.append(asyncio.create_task(read(socket)))
                    cluster.get(f"/jobs/{sc.job_id}/progress")
                work = sc.range(400, partitions=400).map(lambda _: sum(range(1_000_000)))
                started = time.monotonic()
                await asyncio.to_thread(work.count)
                seconds = time.monotonic() - started
            assert all(count > 5 for count in await asyncio.gather(*readers))
            return seconds

    runs = [[asyncio.run(timed(pages)) for pages in (0, 50)] for _ in range(4)]
    alone, watched = map(statistics.median, zip(*runs, strict=True))
    print(f"400 busy tasks: {alone:.2f} s alone, {watched:.2f} s with fifty pages", end=" ")
    print(f"({watched / alone - 1:+.1%})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        running = Cluster(Path(home), "--nodes", 2)
        try:
            for check in (latency, large, crowd):
                if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
                    check(running)
        finally:
            running.stop()
