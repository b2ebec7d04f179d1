"""Random numbers that depend only on a seed and a row, however the rows are partitioned."""

import numpy as np

from shoal.dataset.rounds import check_count
from shoal.dataset.session import Session
from shoal.graph.arrays import Array


def generator(session: Session, random_state: int | None) -> np.random.Generator:
    """Without `random_state` it follows the job's seed, so a restarted driver draws the same."""
    if random_state is None:
        return np.random.default_rng([session.client.briefing.seed % 2**64, session.new_operator()])
    return np.random.default_rng(check_count("random_state", random_state, least=0))


def uniform(seed: int, first: int, count: int) -> Array:
    """The numbers of the seed's stream from place `first` on: above 0, and at most 1."""
    return 1 - np.random.Generator(np.random.PCG64(seed).advance(first)).random(count)
