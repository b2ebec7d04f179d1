import pytest

from shoal.scheduler import machine, outputs, reports
from tests.simulation.cluster import simulate
from tests.simulation.database import Database

SEEDS = 500


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level("ERROR", "coordinator")


@pytest.mark.parametrize("first", range(0, SEEDS, 100))
def test_the_promises_hold_through_every_storm(first):
    endings = []
    for seed in range(first, first + 100):
        try:
            endings += [job.state for job in simulate(seed).database.jobs.values()]
        except Exception as error:
            error.add_note(f"reproduce it with: python -m tests.simulation --first {seed} 1")
            raise
    assert endings.count("succeeded") > 0.7 * len(endings)


def test_a_seed_repeats_its_run():
    assert simulate(7).database.attempts == simulate(7).database.attempts


SAFEGUARDS = {
    "epoch": (Database, "leads", lambda database, epoch: True),
    "node incarnation": (machine, "sender", lambda state, sent: state.nodes.get(sent.node)),
    "driver incarnation": (machine, "driven", lambda state, sent: state.jobs.get(sent.job)),
    "generation rises": (outputs, "differs", lambda stage, attempt: False),
    "generation is current": (outputs, "is_current", lambda stage, attempt: True),
    "one accepted attempt": (reports, "cancel_rivals", lambda state, stage, winner: None),
}


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
def test_the_simulation_notices_a_missing_safeguard(monkeypatch, safeguard):
    monkeypatch.setattr(*SAFEGUARDS[safeguard])
    with pytest.raises(AssertionError):
        list(map(simulate, range(SEEDS)))
