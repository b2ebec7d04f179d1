import itertools

import pytest

from tests.scheduler.story import Story, stage


@pytest.mark.parametrize("speculate", [False, True])
def test_a_straggler_gets_a_copy_on_another_node_and_the_first_to_finish_counts(speculate):
    story = Story()
    story.open(speculate=speculate)
    story.act(stage(1, 2, durable=True))
    quick, slow = story.running()
    story.finish(quick)
    story.wait(5)
    copies = story.running(cause="speculative")
    assert [copy.node for copy in copies] == [quick.node] * speculate
    if speculate:
        story.finish(copies[0])
        assert story.saved.attempts[slow.id].state == "cancelled"
        assert story.action().state == "succeeded"


def verified(nodes, tasks, checksum_of):
    story = Story(nodes=nodes)
    story.open(verify=True)
    story.act(stage(1, tasks, durable=True))
    while running := story.running():
        story.finish(running[0], checksum_of(running[0]))
    story.wait(0.25)
    return story, {name for name, node in story.saved.nodes.items() if node.state == "quarantined"}


def test_a_third_node_settles_a_difference_and_the_liar_is_quarantined():
    story, quarantined = verified(3, 12, lambda a: "wrong" if a.node == "node-2" else "right")
    assert [attempt.checksum for attempt in story.attempts(accepted=True)] == ["right"] * 12
    assert quarantined == {"node-2"}


def test_code_that_is_not_deterministic_blames_no_node():
    story, quarantined = verified(3, 12, lambda attempt: attempt.id)
    assert "not deterministic" in story.action().failure.message
    assert not quarantined


def test_code_that_picks_among_few_results_blames_no_node():
    coin = itertools.cycle("aabab")
    _, quarantined = verified(3, 40, lambda attempt: next(coin))
    assert not quarantined


@pytest.mark.parametrize(("nodes", "cause"), [(1, "a second node"), (2, "no third node")])
def test_too_few_nodes_to_verify_is_an_error(nodes, cause):
    story, _ = verified(nodes, 1, lambda attempt: attempt.node)
    assert cause in story.action().failure.message
