"""Whose turn it is: the pool furthest below its share, then priority, then the smallest user."""

from shoal.protocol.requests import SetPool
from shoal.scheduler.state import SLOT, Job, State


def pool_of(state: State, job: Job) -> SetPool:
    name = job.record.options.pool
    return state.pools.get(name) or SetPool(name)


def at_limit(state: State, job: Job, slots: int = 0) -> bool:
    """Whether its pool has no room for one more task: of `slots`, or else of the job's `cpus`."""
    pool = pool_of(state, job)
    if pool.limit is None:
        return False
    # A job that is ending must still commit or remove its staged output.
    if pool.limit == 0 and not job.record.ending:
        return True
    # A task wider than the whole limit may still run, alone.
    load = state.pool_load[pool.name]
    return load > 0 and load + (slots or job.record.options.cpus) * SLOT > pool.limit * SLOT


def in_turn(state: State, jobs: list[Job]) -> list[Job]:
    def rank(job: Job) -> tuple[float, int, int, int]:
        pool = pool_of(state, job)
        share = state.pool_load[pool.name] / pool.weight
        # Among equals the job served longest ago goes first, so that one slot is shared too.
        return share, -job.record.options.priority, job.load, job.turn

    eligible = [job for job in jobs if job.ready and not at_limit(state, job)]
    return sorted(eligible, key=rank) if len(eligible) > 1 else eligible
