import tracemalloc
from collections import Counter

import httpx

from shoal.client.http import Connection
from shoal.protocol import limits
from shoal_site.rates import Rates
from tests.support.caps import capped_web


def test_a_burst_passes_and_then_the_steady_rate():
    now = 0.0
    rates = Rates(4, lambda: now)
    burst = int(4 * limits.REQUEST_BURST)
    assert [rates.wait(1) for _ in range(burst + 99)] == [0] * burst + [1] * 99
    assert rates.wait(2) == 0
    now += 1
    assert [rates.wait(1) for _ in range(5)] == [0, 0, 0, 0, 1]
    now += 3600
    assert [rates.wait(1) for _ in range(burst + 1)].count(0) == burst


def test_memory_does_not_grow_with_the_number_of_callers():
    rates = Rates(4)
    tracemalloc.start()
    try:
        assert not any(map(rates.wait, range(100_000)))
        assert tracemalloc.get_traced_memory()[1] < 5 * limits.MB
    finally:
        tracemalloc.stop()


def test_one_caller_is_refused_while_others_and_its_jobs_go_on(start_cluster):
    cluster = start_cluster(SHOAL_REQUEST_RATE="0.5")

    def refusal(method, path):
        answers = (cluster.api.request(method, cluster.url + path) for _ in range(200))
        return next(answer for answer in answers if answer.status_code == 429)

    for method, path in [("GET", "/api/v1/me"), ("GET", "/"), ("PUT", "/api/v1/files/a")]:
        refused = refusal(method, path)
        seconds = int(refused.headers["Retry-After"])
        assert refused.json()["detail"].endswith(f"0.5 requests a second; try again in {seconds} s")
    with capped_web(cluster):
        flood = Counter(cluster.api.get("/jobs").status_code for _ in range(500))
    assert flood.most_common(1)[0][0] == 429
    assert flood.keys() <= {200, 429}
    assert httpx.get(f"{cluster.url}/sign-in/", trust_env=False).status_code == 200
    for path in ["/healthz", "/static/shoal.svg"] * 10:
        assert cluster.api.get(cluster.url + path).status_code == 200
    with cluster.connect() as sc:
        assert [sc.range(n).count() for n in range(20)] == list(range(20))

    connection, seen = Connection(cluster.url, cluster.token), []
    connection.http.event_hooks["response"] = [lambda answer: seen.append(answer.status_code)]
    while 429 not in seen:
        assert connection.rest("GET", "/me")["username"] == "admin"
    connection.close()
