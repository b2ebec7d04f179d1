"""Two coordinators on PostgreSQL, which itself goes away for a while."""

import os
import signal
import subprocess

import psutil
import psycopg
import pytest

from tests.failures.test_servers import carries_on
from tests.support.clusters import SHOAL
from tests.support.postgres import Postgres
from tests.support.waiting import until


@pytest.fixture
def own_postgres():
    server = Postgres()
    yield server
    server.stop()


def epoch(url):
    with psycopg.connect(url) as connection:
        query = "SELECT token FROM cluster_lease WHERE name = 'shoal:leader'"
        return connection.execute(query).fetchone()[0]


def test_jobs_carry_on_while_the_database_crashes(own_postgres, start_cluster, gate):
    cluster = start_cluster("--slots", 2, DATABASE_URL=own_postgres.url())

    def crash():
        own_postgres.crash()
        gate.open()
        until(lambda: "database is away" in (cluster.home / "logs/coordinator.log").read_text())
        own_postgres.start()

    carries_on(cluster, gate, crash)


def test_a_standby_takes_over_from_a_frozen_leader(postgres, start_cluster, gate, tmp_path):
    url = postgres.new_database()
    cluster = start_cluster("--slots", 2, DATABASE_URL=url)
    environment = psutil.Process(cluster.described["pids"]["coordinator"]).environ()
    del environment["SHOAL_COORDINATOR_NAME"]

    def freeze():
        # With `shoal up` frozen too, only the standby can take over.
        first = epoch(url)
        cluster.process.send_signal(signal.SIGSTOP)
        leader = cluster.signal("coordinator", signal.SIGSTOP)
        try:
            until(lambda: epoch(url) > first)
        finally:
            os.killpg(leader, signal.SIGCONT)
            cluster.process.send_signal(signal.SIGCONT)

    with subprocess.Popen([SHOAL, "coordinator"], env=environment) as standby:
        try:
            carries_on(cluster, gate, freeze)
        finally:
            standby.kill()
    until(lambda: "has taken over" in (cluster.home / "logs/coordinator.log").read_text())
