import httpx

MARKUP = "<b>bold</b>"


def test_pages_show_queues_locks_and_streams_as_text(sc, cluster, tmp_path):
    def page(path):
        text = cluster.api.get(cluster.url + path).raise_for_status().text
        assert MARKUP not in text
        assert httpx.get(cluster.url + path).status_code == 302
        return text

    queue = sc.queue("shown")
    queue.configure(max_attempts=1)
    queue.put_many([MARKUP, "fine"], key=str)
    bad, good = queue.claim(2)
    queue.fail(bad, MARKUP)
    queue.finish(good, "its result")
    assert "/queues/shown/?state=failed" in page("/queues/")
    assert "its result" in page("/queues/shown/")
    assert "its result" not in page("/queues/shown/?state=failed")
    with sc.lock(MARKUP):
        assert f"job {sc.job_id}" in page("/locks/")
    sc.watch(tmp_path).foreach_batch(print, name=MARKUP, until_idle=0)
    assert f"/jobs/{sc.job_id}/" in page("/streams/")
