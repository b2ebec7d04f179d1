"""The real tables hold what the simulation's do."""

import msgspec
import pytest
from django.db import IntegrityError
from django.utils import timezone
from msgspec.structs import replace

from cluster import leases
from cluster.models import Node
from coordinator.loop import DeposedError
from coordinator.store import DatabaseStore
from jobs.models import Event, Job
from shoal.protocol.messages import Failure, Metrics
from shoal.protocol.records import Note, Rows
from tests.scheduler.story import Story, stage
from tests.simulation.cluster import simulate
from tests.simulation.database import Database

pytestmark = pytest.mark.django_db


@pytest.fixture
def store(monkeypatch):
    """Whatever a simulated database is given is also saved for real, and must load the same."""
    real = DatabaseStore()
    real.epoch = real.lead()
    write = Database.write

    def write_both(database, rows, carried_out):
        for node in rows.nodes:
            Node.objects.get_or_create(name=node.name)
        for job in rows.jobs:
            if job.id not in database.jobs:
                options, now = msgspec.to_builtins(job.options), timezone.now()
                Job.objects.create(id=job.id, options=options, seed=0, created_at=now, began_at=now)
        write(database, rows, carried_out)
        real.save(real.epoch, rows, [])
        if rows.actions or rows.nodes:
            assert comparable(real.load()) == comparable(database.load())

    monkeypatch.setattr(Database, "write", write_both)
    return real


def comparable(rows):
    attempts = [replace(a, metrics=a.metrics or Metrics()) for a in rows.attempts]
    return [
        sorted(rows.nodes, key=lambda node: node.name),
        sorted(rows.jobs, key=lambda job: job.id),
        sorted(rows.actions, key=lambda action: (action.job, action.number)),
        sorted(rows.stages, key=lambda stage: (stage.job, stage.number)),
        sorted(attempts, key=lambda attempt: attempt.id),
    ]


@pytest.mark.parametrize("seed", range(6))
def test_what_a_storm_saves_loads_again(store, seed):
    assert len(simulate(seed).database.jobs) == Job.objects.filter(admitted=True).count() > 0


def test_an_old_leader_can_change_nothing(store):
    story = Story()
    assert DatabaseStore().lead() is None
    leases.expire(leases.LEADER)
    assert DatabaseStore().lead() > store.epoch
    with pytest.raises(DeposedError):
        story.kill("node-1")
    with pytest.raises(DeposedError):
        store.renew(store.epoch)
    assert Node.objects.get(name="node-1").state == "up"


def test_the_schema_allows_one_accepted_attempt_of_a_task(store):
    story = Story()
    story.act(stage(1, 1))
    story.finish_all()
    (accepted,) = story.attempts()
    with pytest.raises(IntegrityError):
        store.save(store.epoch, Rows(attempts=[replace(accepted, number=2)]), [])


def test_a_nul_in_any_text_is_saved_spelled_out(store):
    story = Story()
    story.act(stage(1, 1))
    live = store.load()
    (job,), (action,) = live.jobs, live.actions
    text, spelled = "a\0b \\\0 \\u0000", r"a\x00b \\x00 \u0000"
    rows = Rows(
        jobs=[replace(job, error=text)],
        actions=[replace(action, label=text, failure=Failure("output", text))],
        notes=[Note(0, "job", text, job.id)],
    )
    store.save(store.epoch, rows, [])
    (job,), (action,) = store.load().jobs, store.load().actions
    assert job.error == action.label == action.failure.message == spelled
    assert Event.objects.filter(text=spelled).exists()
