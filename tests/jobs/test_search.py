def test_jobs_are_found_by_pool_and_by_any_version_of_a_definition(cluster):
    cluster.api.put("/pools/searched", json={"weight": 1}).raise_for_status()
    made = []
    for number, pool in enumerate(("default", "searched")):
        program = {"name": "searched", "source": f"def main(sc): return {number}"}
        cluster.api.post("/definitions", json=program).raise_for_status()
        job = cluster.api.post("/jobs", json={"definition": "searched", "options": {"pool": pool}})
        made.insert(0, cluster.ended(job.raise_for_status().json()["id"])["id"])

    def found(**filters):
        return [job["id"] for job in cluster.get("/jobs", **filters)["items"]]

    assert found(definition="searched") == made
    assert found(pool="searched") == made[:1]
    assert found(definition="searched", pool="default") == made[1:]
    assert found(definition="never defined") == []
