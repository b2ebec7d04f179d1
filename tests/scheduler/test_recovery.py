import pytest

from shoal.protocol import limits
from shoal.protocol.messages import Heartbeat, Launch, Shutdown, StartDriver
from shoal.protocol.options import Options
from shoal.protocol.plans import Plan, Read
from shoal.protocol.requests import CancelJob, DriverEnded, FreeStages, SubmitAction, SubmitJob
from tests.scheduler.story import Story, stage


def word_count(story, **keywords):
    story.act(stage(1, 4), stage(2, 2, 1, durable=True), **keywords)


def test_reducers_start_only_when_every_map_output_exists():
    story = Story()
    word_count(story)
    for _ in range(4):
        assert not story.attempts(stage=2)
        story.finish(story.running(stage=1)[0])
    story.finish_all()
    assert story.action().state == "succeeded"
    assert len(story.attempts()) == 6


def test_losing_a_node_reruns_only_its_work():
    story = Story()
    word_count(story)
    story.finish_all(stage=1)
    lost = {(a.stage, a.partition) for a in story.attempts(node="node-2")}
    story.kill("node-2")
    assert story.saved.nodes["node-2"].state == "lost"
    story.finish_all()
    assert {(a.stage, a.partition) for a in story.attempts(cause="rerun")} == lost
    assert story.action().state == "succeeded"


def test_a_late_report_from_a_node_presumed_dead_changes_nothing():
    story = Story()
    story.act(stage(1, 2, durable=True))
    (presumed_dead,) = story.running(node="node-2")
    story.kill("node-2")
    story.finish(presumed_dead)
    assert story.saved.attempts[presumed_dead.id].state == "lost"
    assert not story.attempts(accepted=True)


def test_silence_does_not_count_while_redis_is_away():
    story = Story()
    story.now += 600
    story.wait(0.25)
    story.silent = {"node-1", "node-2"}
    story.now += 600
    story.wait(1)
    assert {node.state for node in story.saved.nodes.values()} == {"up"}


def test_a_restarted_node_loses_its_outputs_at_once_and_its_zombie_is_stopped():
    story = Story()
    word_count(story)
    story.finish_all(stage=1)
    story.join("node-2")
    assert story.running(stage=1, cause="rerun")
    story.tell(Heartbeat("node-2", 1, [], [], []))
    assert isinstance(story.commands[-1][1], Shutdown)


def test_a_lost_launch_or_report_is_repaired_by_launching_again():
    story = Story(nodes=1)
    story.act(stage(1, 1, durable=True))
    story.silent.add("node-1")
    for _ in range(3):
        story.tell(Heartbeat("node-1", 1, [], [], []))
        story.wait(1)
    launches = [command for _, command in story.commands if isinstance(command, Launch)]
    assert [launch.assignments[0].attempt for launch in launches] == ["job-1.0.1"] * 2


def test_retries_move_to_another_node_and_are_bounded():
    story = Story()
    story.open(retries=2)
    story.act(stage(1, 1, durable=True))
    while running := story.running():
        story.fail(running[0])
    first, second, _ = story.attempts()
    assert first.node != second.node
    assert (story.action().state, story.action().failure.attempt) == ("failed", "job-1.0.3")


def test_lost_nodes_use_no_retries_but_a_task_that_keeps_killing_them_fails():
    story = Story()
    story.open(retries=0)
    story.act(stage(1, 1, durable=True))
    while running := story.running():
        story.join(running[0].node)
    assert len(story.attempts()) == limits.NODE_LOSSES_PER_TASK
    assert "may be killing them" in story.action().failure.message


def test_a_driver_that_keeps_dying_fails_its_job():
    story = Story()
    story.tell(SubmitJob("job", Options()))
    for incarnation in range(1, limits.DRIVER_STARTS + 1):
        assert story.commands[-1][1] == StartDriver("job", incarnation)
        story.tell(DriverEnded("job", incarnation, "crashed", "it was killed"))
    assert story.saved.jobs["job"].error == "the driver died 5 times; the last time, it was killed"


def test_a_driver_starts_again_on_another_node():
    story = Story()
    story.tell(SubmitJob("job", Options()))
    first = story.saved.jobs["job"].driver_node
    story.tell(DriverEnded("job", 1, "crashed", "it could not be started"))
    assert {first, story.saved.jobs["job"].driver_node} == {"node-1", "node-2"}


def test_a_driver_leaves_a_node_that_cannot_reach_web_and_is_not_tried_for_ever():
    story = Story()
    story.tell(SubmitJob("job", Options()))
    hosts = []
    for incarnation in range(1, limits.STRANDINGS_FORGIVEN + limits.DRIVER_STARTS + 1):
        assert story.saved.jobs["job"].state == "running"
        hosts.append(story.saved.jobs["job"].driver_node)
        beat = Heartbeat(hosts[-1], 1, [], [("job", incarnation)], [])
        beat.stranded = [("job", incarnation, "web is away")]
        story.tell(beat, beat)
    assert hosts[0] != hosts[1]
    assert story.saved.jobs["job"].error.endswith(f"{hosts[-1]} could not run it: web is away")


def test_a_replaced_driver_can_do_nothing():
    story = Story()
    story.tell(SubmitJob("job", Options()))
    story.kill(story.saved.jobs["job"].driver_node)
    story.act(stage(1, 1, durable=True))
    story.tell(DriverEnded("job", 1, "failed", "from the zombie"))
    assert (story.saved.jobs["job"].state, story.saved.actions) == ("running", {})


def test_a_job_with_no_usable_node_says_so_and_then_fails():
    story = Story(nodes=1)
    story.kill("node-1")
    word_count(story, writes="out")
    story.wait(1)
    assert story.saved.jobs["job"].waiting == "no node is up"
    story.wait(limits.NO_NODE_PATIENCE)
    assert story.saved.jobs["job"].state == "failed"


def test_a_vanished_client_has_its_job_cleaned_up():
    story = Story()
    story.tell(SubmitJob("job", Options(), client_patience=120))
    word_count(story)
    story.wait(121)
    assert story.saved.jobs["job"].state == "cancelled"
    assert not story.running()


def test_two_nodes_that_cannot_reach_each_other_are_routed_around():
    story = Story(nodes=3)
    story.act(stage(1, 6), stage(2, 6, 1, durable=True))
    while running := story.running():
        attempt = running[0]
        far = {"node-1": "node-2", "node-2": "node-1"}.get(attempt.node)
        blocked = attempt.stage == 2 and story.attempts(stage=1, node=far, accepted=True)
        if blocked:
            story.fail(attempt, "fetch", source=blocked[0].id, source_node=far, unreachable=True)
        else:
            story.finish(attempt)
    assert story.action().state == "succeeded"


def test_a_node_that_fails_what_others_finish_is_quarantined():
    story = Story(nodes=3)
    story.act(stage(1, 40, durable=True))
    while running := story.running():
        (story.fail if running[0].node == "node-1" else story.finish)(running[0])
    states = {name: node.state for name, node in story.saved.nodes.items()}
    assert states == {"node-1": "quarantined", "node-2": "up", "node-3": "up"}
    assert story.action().state == "succeeded"


def test_a_recomputed_output_that_differs_voids_what_was_made_from_it():
    story = Story()
    story.act(stage(1, 2), stage(2, 4, 1, durable=True))
    story.finish_all(stage=1)
    story.finish(early := story.running(stage=2)[0])
    story.kill("node-2")
    story.finish_all("different")
    assert not story.saved.attempts[early.id].accepted
    assert {tuple(a.inputs) for a in story.attempts(stage=2, accepted=True)} == {(1,)}
    assert story.action().state == "succeeded"


@pytest.mark.parametrize(("checksum", "state"), [("same", "running"), ("different", "failed")])
def test_contents_that_the_driver_has_seen_may_not_change(checksum, state):
    story = Story()
    cached = Read(1, [[0], [1]])
    story.act(stage(1, 2), stage(2, 2, cached, durable=True))
    story.finish_all()
    story.kill("node-2")
    story.fail_over()
    story.act(stage(3, 2, cached, durable=True))
    story.finish_all(checksum)
    job = story.saved.jobs["job"]
    assert job.state == state
    assert ("call checkpoint()" in job.error) == (state == "failed")


def test_a_new_leader_redoes_no_finished_task():
    story = Story()
    word_count(story)
    while running := story.running():
        story.fail_over()
        story.finish(running[0])
    assert (story.action().state, len(story.attempts())) == ("succeeded", 6)


def test_a_commit_only_rolls_forward():
    story = Story()
    story.act(stage(1, 2, durable=True), writes="out")
    story.finish_all(stage=1)
    story.tell(CancelJob("job"))
    story.kill(story.running(stage=2)[0].node)
    assert story.saved.jobs["job"].state == "running"
    story.finish_all()
    assert (story.action().state, story.saved.jobs["job"].state) == ("succeeded", "cancelled")
    assert not story.attempts(stage=3)


def test_a_target_has_one_writer_and_a_failed_write_is_aborted():
    story = Story()
    story.act(stage(1, 1, durable=True), writes="out")
    story.act(stage(1, 1, durable=True), writes="out", job="rival")
    assert [attempt.stage for attempt in story.attempts(job="rival")] == [3]
    story.finish_all()
    assert story.action(job="rival").failure.message == "job job is writing out right now"
    assert story.action().state == "succeeded"


def test_a_write_that_was_never_prepared_runs_nothing_blocks_no_one_and_is_aborted():
    story = Story()
    story.act(stage(1, 1, durable=True), writes="out", prepared=False)
    story.act(stage(1, 1, durable=True), writes="out", job="next")
    story.finish_all()
    assert story.action(job="next").state == "succeeded"
    assert not story.attempts(job="job")
    story.tell(CancelJob("job"))
    story.finish_all()
    assert [attempt.stage for attempt in story.attempts(job="job")] == [3]
    assert story.action().state == "cancelled"


def test_a_forgotten_stage_stays_for_as_long_as_another_reads_it():
    story = Story()
    story.act(stage(1, 1), stage(2, 1, 1))
    story.finish_all()
    story.tell(FreeStages("job", 1, forget=[1]))
    assert story.saved.stages["job", 1].live
    story.tell(FreeStages("job", 1, forget=[2]))
    assert not any(stage.live for stage in story.saved.stages.values())


@pytest.mark.parametrize(
    "plan",
    [
        Plan(1, "", [stage(1, 1, 9)], 1),
        Plan(1, "", [stage(1, 1), stage(1, 1)], 1),
        Plan(1, "", [stage(1, 1), stage(2, 1, Read(1, [[5]]))], 2),
        Plan(1, "", [stage(1, 1)], 2),
        Plan(1, "", [stage(1, 1)], 1, partitions=[1]),
    ],
)
def test_a_faulty_plan_fails_only_its_action(plan):
    story = Story()
    story.open()
    story.tell(SubmitAction("job", 1, plan))
    assert "the plan cannot be run" in story.action().failure.message
