"""The user code that every engine runs."""

import hashlib
import json
from itertools import pairwise
from pathlib import Path

ROUNDS = 10
SESSION_GAP = 1800


def user_and_time(line):
    event = json.loads(line)
    return event["user"], event["ts"]


def count_sessions(times):
    return 1 + sum(later - earlier > SESSION_GAP for earlier, later in pairwise(sorted(times)))


def buyer_and_cents(line):
    _, buyer, cents = line.split(",")
    return buyer, int(cents)


def buyer_and_region(line):
    buyer, region = line.rstrip("\n").split(",")
    return buyer, region


def parse_edge(line):
    source, target = line.split()
    return int(source), int(target)


def spread(targets, rank):
    each = rank / len(targets)
    return [(target, each) for target in targets]


def bytes_written(folder):
    return sum(part.stat().st_size for part in Path(folder).glob("part-*"))


def order_of(folder):
    """A digest of the sort keys as they were written. Lines with one key may be in any order."""
    digest = hashlib.sha1()
    for part in sorted(Path(folder).glob("part-*")):
        digest.update(b"".join([line[:10] for line in part.read_bytes().splitlines()]))
    return digest.hexdigest()


JOIN_QUERY = "select sum(cents) s from o join c using (customer) group by region"
SESSION_QUERY = f"""
    select count(*) n from (select ts - lag(ts) over (partition by e.user order by ts) gap from e)
    where gap is null or gap > {SESSION_GAP}
"""
