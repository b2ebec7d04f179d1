"""Run many seeds: `python -m tests.simulation 20000`. One failing seed: `--first SEED 1`."""

import argparse
import logging
import sys
import traceback
from collections import Counter
from multiprocessing import Pool

from tests.simulation.cluster import simulate


def attempt(seed):
    logging.disable(logging.WARNING)
    try:
        return [job.state for job in simulate(seed).database.jobs.values()]
    except Exception:
        print(f"seed {seed} failed\n{traceback.format_exc(-2)}", file=sys.stderr)
        return ["seeds that broke a promise"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.seeds)
    with Pool(arguments.processes) as pool:
        totals = Counter(end for ends in pool.imap_unordered(attempt, seeds, 10) for end in ends)
    print(f"{len(seeds):,} seeds:", ", ".join(f"{n:,} {end}" for end, n in totals.most_common()))
    sys.exit("seeds that broke a promise" in totals)
