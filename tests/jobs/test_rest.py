import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import until

PROBLEM = "application/problem+json"


def test_a_key_makes_one_job_and_is_refused_for_another_program(cluster):
    def post(number):
        body = {"source": f"def main(sc): return {number}"}
        return cluster.api.post("/jobs", json=body, headers={"Idempotency-Key": "once"})

    assert post(1).json()["id"] == post(1).json()["id"]
    assert post(2).status_code == 422


def test_definitions_keep_their_versions_and_lists_follow_cursors(cluster):
    for number in (1, 2, 2, 3):
        body = {"name": "kept", "source": f"def main(sc, n: int = {number}): pass"}
        cluster.api.post("/definitions", json=body)
    first = cluster.get("/definitions/kept/versions", limit=2)
    rest = cluster.get("/definitions/kept/versions", limit=2, cursor=first["next"])
    assert [item["version"] for item in first["items"] + rest["items"]] == [3, 2, 1]
    assert rest["next"] is None
    assert "= 1" in cluster.get("/definitions/kept", version=1)["source"]


@pytest.mark.parametrize(
    ("method", "path", "content", "status"),
    [
        ("GET", "/nothing", None, 404),
        ("PATCH", "/jobs", None, 405),
        ("GET", "/jobs?cursor=soon", None, 400),
        ("GET", "/jobs?q=%00", None, 400),
        ("POST", "/jobs", rb'{"definition": "wc", "name": "\ud800"}', 400),
        ("POST", "/jobs", rb'{"definition": "wc", "name": "\u0000"}', 400),
        ("POST", "/nodes/node-1/kill", None, 409),
    ],
)
def test_refusals_are_problem_documents(cluster, method, path, content, status):
    response = cluster.api.request(method, path, content=content)
    assert (response.status_code, response.headers["Content-Type"]) == (status, PROBLEM)


def test_metrics_need_a_token_and_tell_of_nodes(cluster):
    url = f"{cluster.url}/metrics"
    assert httpx.get(url, timeout=60).status_code == 401

    def scrape():
        families = text_string_to_metric_families(cluster.api.get(url).text)
        return {family.name: [sample.value for sample in family.samples] for family in families}

    assert scrape()["shoal_node_up"] == [1, 1]
    assert min(until(lambda: scrape()["shoal_node_memory_bytes"])) > 1 << 20
