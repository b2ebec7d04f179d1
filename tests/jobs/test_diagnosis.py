import pytest

from accounts.models import Role, User
from jobs import definitions, diagnosis, submission

ZEROS = dict.fromkeys(("generation", "observed", "forgotten", "live", "running", "failed"), 0)


@pytest.fixture
def job(db):
    user = User.objects.create_user("owner", role=Role.SUBMITTER)
    return submission.submit(user, definitions.find("recovery"), {}, {})


def ran(job, tasks, **measures):
    """One stage, whose tasks are given as (node, records, seconds)."""
    count, seconds = len(tasks), sum(task[2] for task in tasks)
    shape = {"number": 1, "action": 1, "partitions": count, "done": count, "parents": []}
    job.stages.create(**shape, **ZEROS, **measures, reruns=0, seconds=seconds)
    same = dict.fromkeys(("stage", "number", "incarnation", "slots", "weight", "started_at"), 1)
    same |= {"inputs": [], "state": "succeeded", "accepted": True, "counted": True}
    for partition, (node, records, took) in enumerate(tasks):
        job.attempts.create(
            **same, partition=partition, node=node, records_in=records, ended_at=1 + took
        )


EVEN = [(node, 100, 1.0) for node in "ab" * 3]


@pytest.mark.parametrize(
    ("tasks", "measures", "kind", "words"),
    [
        ([*EVEN, ("c", 100, 4.0), ("c", 100, 4.0)], {}, "slow_node", "c took 4.0 times as long"),
        ([*EVEN, ("c", 900, 9.0), ("c", 900, 9.0)], {}, "uneven", "900 records, against 100"),
        ([*EVEN, ("a", 100, 9.0)], {}, "straggler", "Partition 6 of stage 1 took 9.0 s on a"),
        (EVEN, {"bytes_spilled": 3 << 30}, "spill", "spilled 3.0\xa0GB"),
    ],
)
def test_it_names_the_cause(job, tasks, measures, kind, words):
    ran(job, tasks, **measures)
    [finding] = diagnosis.diagnose(job)
    assert finding.kind == kind
    assert words in finding.text


def test_a_healthy_job_has_no_findings_until_it_waits(job):
    ran(job, EVEN)
    assert diagnosis.diagnose(job) == []
    job.waiting = "pool night is at its limit of 2 slots"
    assert "raise the pool's limit" in diagnosis.diagnose(job)[0].advice


def test_a_node_is_not_slow_because_its_tasks_had_few_records(job):
    ran(job, [*EVEN, *[("c", 10, 1.0)] * 4])
    assert diagnosis.diagnose(job) == []
