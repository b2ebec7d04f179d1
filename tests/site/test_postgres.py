"""Connections that are kept for the next request, and given up by those that wait."""

from contextlib import ExitStack
from http.client import HTTPConnection

import psycopg
import pytest
from django.db import connection

from shoal_site.postgres import base
from tests.support.waiting import until


@pytest.fixture
def opened(postgres, django_db_blocker, monkeypatch):
    """Opens a connection as a new request's thread does."""
    monkeypatch.setattr(base, "monotonic", lambda: 0)
    place = {"HOST": postgres.host, "PORT": postgres.port, "USER": "shoal", "OPTIONS": {}}
    place["NAME"] = postgres.new_database().rpartition("/")[2]

    def open_one(**other):
        wrapper = base.DatabaseWrapper(connection.settings_dict | place | other, "kept")
        wrapper.connect()
        return wrapper

    with django_db_blocker.unblock():
        yield open_one


def used_and_closed(wrapper, statement="SELECT 1"):
    """The server's process that served it."""
    wrapper.cursor().execute(statement)
    pid = wrapper.connection.info.backend_pid
    wrapper.close()
    return pid


def test_a_few_are_kept_for_their_own_database(opened):
    first, second = (set(map(used_and_closed, [opened() for _ in range(6)])) for _ in range(2))
    assert (len(first), len(second), len(first & second)) == (6, 6, 4)
    assert used_and_closed(opened(NAME="postgres")) not in second


def test_one_inside_a_transaction_is_not_kept(opened):
    assert used_and_closed(opened(), "BEGIN") != used_and_closed(opened())


def test_one_that_is_used_all_the_time_is_still_replaced(opened, monkeypatch):
    served = []
    for now in (0, 1, 1.9, 2.1):
        monkeypatch.setattr(base, "monotonic", lambda now=now: now)
        served.append(used_and_closed(opened()))
    assert served[0] == served[1] == served[2] != served[3]


def test_those_that_the_server_has_ended_are_passed_over(opened, postgres):
    ended = set(map(used_and_closed, [opened() for _ in range(4)]))
    for pid in ended:
        postgres.execute(f"SELECT pg_terminate_backend({pid}, 30000)")
    assert used_and_closed(opened()) not in ended


def test_requests_that_wait_or_download_hold_none(postgres, start_cluster):
    url, each = postgres.new_database(), 25
    cluster = start_cluster("--slots", 1, DATABASE_URL=url)
    cluster.api.put("/files/large", content=bytes(16 << 20)).raise_for_status()
    cluster.api.post("/locks/door/acquire", json={"ttl": 300}).raise_for_status()
    headers = {"Authorization": f"Bearer {cluster.token}", "Content-Type": "application/json"}

    def begin(method, path, body=None):
        client = HTTPConnection(cluster.url.removeprefix("http://"))
        stack.callback(client.close)
        client.request(method, f"/api/v1{path}", body, headers)
        return client

    def connections():
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        with psycopg.connect(url) as database:
            return database.execute(query).fetchone()[0]

    with cluster.connect() as sc, ExitStack() as stack:
        for _ in range(each):
            begin("GET", f"/jobs/{sc.job_id}?wait=50")
            begin("POST", "/locks/door/acquire", '{"wait": 50}')
            assert stack.enter_context(begin("GET", "/files/large").getresponse()).status == 200
        until(lambda: len(cluster.items("/locks")[0]["waiters"]) == each)
        until(lambda: connections() < each, 20)
