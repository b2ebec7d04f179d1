from collections import Counter

import pytest

from shoal.protocol import limits
from shoal.protocol.messages import Launch, Pull, Recall
from shoal.protocol.options import Options
from shoal.protocol.plans import Hint
from shoal.protocol.requests import CancelJob, SetPool, SubmitJob
from shoal.scheduler.state import SLOT
from tests.scheduler.story import GB, Story, stage


def big(story, job, tasks=100, **options):
    story.open(job, **options)
    story.act(stage(1, tasks, durable=True), job=job)


def churn(story, times):
    for _ in range(times):
        story.finish(story.running()[0])
    return Counter(attempt.job for attempt in story.running())


def test_a_small_job_starts_as_soon_as_any_slot_frees():
    for slots in (1, 4):
        story = Story(nodes=1, slots=slots)
        big(story, "large")
        big(story, "small", tasks=1)
        story.wait(0.25)
        assert story.saved.jobs["small"].waiting == "every slot is busy"
        assert churn(story, 1)["small"] == 1


def test_pools_share_by_weight_whatever_their_jobs_priority():
    story = Story(slots=4)
    story.tell(SetPool("heavy", weight=3))
    big(story, "a", priority=9)
    big(story, "b", pool="heavy")
    assert churn(story, 16) == {"a": 2, "b": 6}


def test_priority_goes_first_within_a_pool():
    story = Story(slots=2)
    big(story, "usual")
    big(story, "urgent", priority=1)
    assert churn(story, 4) == {"urgent": 4}


def test_a_pool_stays_within_its_limit_and_says_so():
    story = Story(slots=4)
    story.tell(SetPool("capped", limit=3))
    big(story, "job", pool="capped")
    story.wait(0.25)
    assert len(story.running()) == 3
    assert story.saved.stages["job", 1].waiting == "pool capped is at its limit of 3 slots"


def test_tasks_take_the_cpus_and_memory_that_they_ask_for():
    for options in ({"cpus": 2}, {"memory": 2 * GB}):
        story = Story(nodes=1, slots=4)
        big(story, "job", **options)
        assert [attempt.slots for attempt in story.running()] == [2, 2]


def test_a_request_that_no_node_can_meet_fails_at_once():
    story = Story(slots=4)
    story.open(cpus=5)
    assert "the most that a node has is 4 slots" in story.saved.jobs["job"].error


def test_a_task_past_its_memory_is_retried_with_more_until_it_is_alone():
    story = Story(nodes=1, slots=4)
    big(story, "job", tasks=1)
    while running := story.running():
        story.fail(running[0], "memory")
    assert [attempt.slots for attempt in story.attempts()] == [1, 2, 4, 4]


def test_the_last_try_after_running_out_of_memory_has_the_whole_node():
    story = Story(nodes=1, slots=64)
    big(story, "job", tasks=1)
    while running := story.running():
        story.fail(running[0], "memory")
    assert [attempt.slots for attempt in story.attempts()] == [1, 2, 4, 64]


def test_a_job_fails_in_the_end_when_only_a_lost_node_was_large_enough():
    story = Story(nodes=1)
    story.join("large", slots=4)
    story.kill("large")
    big(story, "job", cpus=4)
    story.wait(limits.NO_NODE_PATIENCE + 1)
    assert story.saved.jobs["job"].state == "failed"
    assert "large enough" in story.saved.jobs["job"].error


def test_a_write_in_a_pool_with_no_slots_can_be_cancelled():
    story = Story()
    story.tell(SetPool("default", limit=0))
    story.act(stage(1, 2, durable=True), writes="out")
    assert not story.running()
    story.tell(CancelJob("job"))
    story.finish_all()
    assert story.saved.jobs["job"].state == "cancelled"


def test_jobs_queue_when_every_node_has_its_fill_of_drivers():
    story = Story(nodes=1)
    story.tell(*(SubmitJob(f"job{n}", Options()) for n in range(limits.DRIVERS_PER_SLOT + 1)))
    story.wait(0.25)
    last = story.saved.jobs[f"job{limits.DRIVERS_PER_SLOT}"]
    assert (last.state, last.waiting) == ("queued", "every node runs as many drivers as it may")


def test_small_tasks_share_a_message():
    story = Story(nodes=1)
    big(story, "job")
    story.finish(story.running()[0], seconds=0.001)
    launch = story.commands[-1][1]
    assert isinstance(launch, Launch)
    assert len(launch.assignments) > 10


def test_a_task_waits_for_its_data_no_longer_than_the_transfer_would_take():
    story = Story(nodes=4, racks=2)
    story.act(stage(1, 4, durable=True, hints=[Hint(["node-1"], limits.TRANSFER_RATE)] * 4))
    assert [attempt.locality for attempt in story.running()] == ["node"]
    story.wait(0.5)
    assert [attempt.locality for attempt in story.running()] == ["node", "rack"]
    story.wait(0.5)
    assert [attempt.locality for attempt in story.running()] == ["node", "rack", "any", "any"]


def test_a_job_past_its_timeout_fails():
    story = Story()
    big(story, "job", timeout=5)
    story.wait(5.5)
    assert story.saved.jobs["job"].error == "the job ran past its timeout of 5 s"
    assert not story.running()


def test_nodes_pull_finished_map_output_and_its_readers_follow():
    story = Story()
    story.act(stage(1, 3, segments=4), stage(2, 4, 1, durable=True))
    story.finish(story.running(node="node-1")[0], size=GB)
    pulls = [(node, command.segments) for node, command in story.commands if type(command) is Pull]
    assert pulls == [("node-2", [2, 3])]
    story.finish_all()
    homes = {attempt.partition: attempt.node for attempt in story.attempts(stage=2)}
    assert homes == {0: "node-1", 1: "node-1", 2: "node-2", 3: "node-2"}


@pytest.mark.parametrize(("seconds", "sent"), [(0.15, 2), (3, 2), (60, 1)])
def test_the_next_task_is_on_the_node_before_the_slot_frees(seconds, sent):
    story = Story(nodes=1)
    big(story, "job")
    story.finish(story.running()[0], seconds=seconds)
    assert len(story.running()) == sent


def test_a_task_that_was_sent_ahead_makes_way_for_another_job():
    story = Story(nodes=1)
    big(story, "large")
    story.finish(story.running()[0], seconds=3)
    started, waiting = story.running()
    big(story, "small", tasks=1)
    assert story.commands[-1] == ("node-1", Recall())
    story.fail(waiting, "returned")
    story.finish(started, seconds=3)
    assert [attempt.job for attempt in story.running()] == ["small"]
    story.finish(story.running()[0])
    assert len(story.running()) == 1


def test_no_task_stays_behind_a_straggler_that_was_taken_for_short():
    story = Story()
    big(story, "long", tasks=12)
    story.finish(story.running()[0])
    straggler = story.running()[-1]
    assert straggler.weight < SLOT
    while others := [attempt for attempt in story.running() if attempt.id != straggler.id]:
        story.finish(others[0])
    big(story, "small", tasks=2)
    (behind,) = story.running(job="small", node=straggler.node)
    launch = [command for node, command in story.commands if node == straggler.node][-1]
    assert launch.assignments[0].patience
    story.fail(behind, "returned")
    story.finish_all(job="small")
    assert story.action(job="small").state == "succeeded"
    assert story.attempts(job="small", node=straggler.node, state="succeeded") == []


def test_tasks_made_wide_by_their_memory_stay_within_a_pools_limit():
    story = Story(nodes=1, slots=8)
    story.tell(SetPool("small", limit=3))
    big(story, "job", pool="small", memory=2 * GB)
    assert [attempt.slots for attempt in story.running()] == [2]
    story.wait(0.25)
    assert "pool small is at its limit" in story.saved.stages["job", 1].waiting
