"""`ORDER BY` and `LIMIT` across tasks."""

from dataclasses import replace

from shoal.runtime.batches import records
from shoal.sql import logical
from shoal.sql.relations import Mover, Relation

_SAMPLES_PER_RANGE = 200
# A bound need not be a whole key, and long ones would swell the fragment's text.
_BOUND_BYTES = 256


def order(mover: Mover, node: logical.Order, child: Relation) -> Relation:
    keys = ", ".join(map(" ".join, node.keys))
    if node.limit is not None and not child.local:
        first = logical.Order([], child.columns, node.keys, node.limit + node.offset)
        detail = f"{first.limit:,} of each task" + (keys and f" by {keys}")
        kept = child.then(first.sql(child.sql), child.columns, "first", detail)
        rows = min(child.rows, (node.limit + node.offset) * (child.partitions or 1))
        child = mover.gathered(replace(kept, rows=rows), "it picks from each task's first rows")
    elif node.offset:
        child = mover.gathered(child, "OFFSET with no LIMIT counts every row", unsplit=True)
    elif not (child := mover.settled(child)).local:
        child = _ranged(mover, node, mover.measured(child))
    limit = "" if node.limit is None else f"{node.limit:,}"
    verb, detail = (
        ("sort", f"by {keys}{limit and f', keeping {limit}'}") if keys else ("limit", limit)
    )
    ordered = child.then(node.sql(child.sql), node.columns, verb, detail)
    return ordered if node.limit is None else replace(ordered, rows=min(child.rows, node.limit))


def _ranged(mover: Mover, node: logical.Order, child: Relation) -> Relation:
    """Divided by bounds from a sample. Sort keys are bytes that compare as their rows do."""
    count, child = mover.partitions_for(child), mover.stored(child)
    parts = ", ".join(f"{column}, '{direction}'" for column, direction in node.keys)
    key, sample = f"create_sort_key({parts})", []
    if not mover.dry:
        step = max(1, int(child.rows) // (_SAMPLES_PER_RANGE * count))
        numbered = f"SELECT *, row_number() OVER () AS __row FROM ({child.sql})"
        picked = f"SELECT {key} AS key FROM ({numbered}) WHERE hash(__row) % {step} = 0"
        fragment = mover.fragment(child, picked)
        found = records(mover.session.collect(fragment, "sample keys", advisory=True))
        sample = sorted(row["key"][:_BOUND_BYTES] for row in found)
    bounds = [sample[len(sample) * index // count] for index in range(1, count)] if sample else []

    def search(low: int, high: int) -> str:
        if low == high:
            return str(low)
        middle = (low + high) // 2
        below, above = search(low, middle), search(middle + 1, high)
        return f"CASE WHEN __key < unhex('{bounds[middle].hex()}') THEN {below} ELSE {above} END"

    keyed = child.then(f"SELECT *, {key} AS __key FROM ({child.sql})", child.columns)
    ending = f"shuffle by ranges of {', '.join(column for column, _ in node.keys)}"
    return mover.routed(keyed, search(0, len(bounds)), count, ending)
