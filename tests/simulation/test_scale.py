import cProfile
import pstats
import tracemalloc

from tests.simulation.scale import schedule


def cost_per_task(tasks):
    """Function calls and peak bytes, which unlike seconds are the same on every machine."""
    tracemalloc.start()
    with cProfile.Profile() as profile:
        schedule(20, tasks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return pstats.Stats(profile).total_calls / tasks, peak / tasks


def test_a_task_costs_no_more_in_a_job_ten_times_the_size():
    small, large = cost_per_task(600), cost_per_task(6_000)
    assert large[0] < 1.1 * small[0]
    assert large[1] < 1.1 * small[1]
