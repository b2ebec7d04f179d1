"""Paths cannot leave the block store."""

import pytest

import shoal


@pytest.mark.parametrize("path", ["%2e%2e/x", "a/%2e%2e/%2e%2e/secrets.json", "a%2f..%2f..%2fx"])
def test_rest_refuses_a_path_that_climbs(cluster, path):
    for method in ("GET", "PUT", "DELETE", "POST"):
        answer = cluster.api.request(method, f"/files/{path}", json={"to": "elsewhere"})
        assert (answer.status_code, "has '..'" in answer.json()["detail"]) == (400, True), method


def test_a_move_or_a_job_cannot_climb(cluster, sc):
    cluster.api.put("/files/climber", content="a").raise_for_status()
    assert "has '..'" in cluster.api.post("/files/climber", json={"to": "../x"}).json()["detail"]
    cluster.api.delete("/files/climber").raise_for_status()
    for path in ("shoal://../secrets.json", "shoal://a/../../*"):
        with pytest.raises(shoal.Error, match=r"has '\.\.'"):
            sc.read_text(path).count()
        with pytest.raises(shoal.Error, match=r"has '\.\.'"):
            sc.range(1).write_text(path)


def test_an_absolute_path_is_only_a_name_in_the_store(cluster, tmp_path):
    (local := tmp_path / "local").write_text("on disk")
    assert cluster.api.get(f"/files/{local}").status_code == 404
    cluster.api.put(f"/files/{local}", content="stored").raise_for_status()
    assert cluster.api.get(f"/files{local}").text == "stored"
    cluster.api.delete(f"/files/{local}").raise_for_status()
    assert local.read_text() == "on disk"
