"""`shoal node --join`, with a small disk and with TLS."""

import json
import subprocess

import pytest

from tests.support.blocks import content, numbered_lines, put, replicas
from tests.support.clusters import SHOAL, environment_for
from tests.support.needs import need_program
from tests.support.waiting import until


@pytest.fixture
def certificate(tmp_path):
    options = "req -x509 -newkey rsa:2048 -nodes -keyout key -out certificate -subj /CN=shoal"
    command = [need_program("openssl"), *options.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    path = str(tmp_path / "certificate")
    return {"SHOAL_TLS_CERT": path, "SHOAL_TLS_KEY": str(tmp_path / "key"), "SHOAL_TLS_CA": path}


def test_a_node_joins_over_tls_fills_up_and_retires(start_cluster, certificate):
    cluster, lines = start_cluster("--slots", 1, **certificate), numbered_lines(6400)
    token = json.loads((cluster.home / "secrets.json").read_text())["join_token"]
    join = "node", "--join", cluster.url, "--name", "small", "--slots", "1", "--disk", "20KB"
    assert "not a join token" in cluster.shoal(*join, "--token", cluster.token).stderr
    environment = environment_for(cluster.home, SHOAL_JOIN_TOKEN=token, **certificate)
    with subprocess.Popen([SHOAL, *join], env=environment) as node:
        try:
            until((cluster.home / "nodes/small/ready").exists, 120)
            placed = replicas(cluster, put(cluster, "a", lines, block_size="8KB", replicas=1))
            assert 1 <= sum("small" in nodes for nodes in placed.values()) <= 3
            with cluster.connect() as sc:
                assert sc.read_text("shoal://a").map(int).repartition(4).sum() == sum(range(6400))

            cluster.api.post("/nodes/node-1/quarantine").raise_for_status()
            until(lambda: cluster.node("node-1")["state"] == "quarantined")
            refused = cluster.api.put("/files/b", content=lines)
            assert "small: its disk is full" in refused.json()["detail"]
            assert cluster.api.get("/files/b").status_code == 404

            cluster.api.post("/nodes/node-1/resume").raise_for_status()
            cluster.api.post("/nodes/small/retire").raise_for_status()
            node.wait(60)
        finally:
            node.kill()
    assert content(cluster, "a") == lines
    assert "was retired" in cluster.shoal(*join, "--token", token).stderr
