import functools
import json
import random
import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import httpx

from shoal import Context

CATEGORIES = ("groceries", "rent", "transport", "eating out", "utilities", "books")


def transactions_of(account: int) -> list[dict[str, Any]]:
    """Made-up spending, the same each time that it is asked for."""
    rng = random.Random(account)
    return [
        {"category": rng.choice(CATEGORIES), "cents": rng.randrange(100, 20_000)}
        for _ in range(rng.randrange(5, 40))
    ]


@functools.cache
def bank(failure_rate: float) -> httpx.Client:
    """A client of a flaky API. Each worker serves its own on loopback, so any machine will do."""
    luck = random.SystemRandom()

    class Bank(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = json.dumps(transactions_of(int(self.path.split("/")[2]))).encode()
            failing = luck.random() < failure_rate
            if failing and luck.random() < 0.5:
                self.connection.shutdown(socket.SHUT_RDWR)
                return
            self.send_response(503 if failing else 200)
            self.end_headers()
            self.wfile.write(b"" if failing else body)

        def log_message(self, format: str, *args: object) -> None:
            """It serves in silence."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Bank)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return httpx.Client(base_url=f"http://127.0.0.1:{server.server_port}", trust_env=False)


def main(sc: Context, accounts: int = 200, failure_rate: float = 0.2) -> dict[str, Any]:
    """Total spending by category from a flaky bank API, with each account counted exactly once."""

    def spending(account: int) -> Counter[str]:
        response = bank(failure_rate).get(f"/accounts/{account}/transactions").raise_for_status()
        cents: Counter[str] = Counter()
        for transaction in response.json():
            cents[transaction["category"]] += transaction["cents"]
        return cents

    queue = sc.queue(f"expenses-{sc.job_id}")
    queue.configure(max_attempts=10)
    queue.put_many(range(accounts), key=str)
    counts = queue.process(spending)
    totals: Counter[str] = Counter()
    for _, cents in queue.results():
        totals.update(cents)
    return {
        "queue": queue.name,
        "accounts": counts["done"],
        "set_aside": [item.value for item in queue.items("failed")],
        "cents": dict(totals.most_common()),
    }
