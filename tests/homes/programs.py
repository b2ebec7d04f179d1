"""These follow the user docs, so later releases must run them as they are."""

SQUARES = """
def main(sc, n: int):
    print("squaring")
    seen = sc.counter("seen")
    return sc.range(n, partitions=2).map(lambda i: seen.add() or i * i).sum()
"""
# It stores a result and a checkpoint, and reads the checkpoint only once a file has come.
UNFINISHED = """
def main(sc):
    numbers = sc.range(20_000, partitions=1).collect()
    doubles = sc.range(20_000, partitions=1).map(lambda n: 2 * n).checkpoint()
    return sc.read_text("shoal://later.txt").count() + sum(numbers) + doubles.sum()
"""
TOTALS = """
def main(sc):
    pairs = sc.watch("shoal://inbox").map(str.split).map(lambda pair: (pair[0], int(pair[1])))
    totals = pairs.update_state_by_key(lambda new, total: (total or 0) + sum(new))
    totals.write_json("shoal://totals", until_idle=0)
"""
REST = """
import shoal.ml

def main(sc, model: str):
    queue = sc.queue("work")
    queue.put_many(["first", "second"], key=str)
    queue.finish(queue.claim()[0], "done")
    shoal.ml.LinearRegression().fit(sc.range(9).map(lambda x: ([x], 2 * x + 1))).save(model)
"""
TEXT = "".join(f"line {number}\n" for number in range(300))
# Enough keys that the state is a part of its own, not a field of the resume point.
FIRST_BATCH = "".join(f"key-{number} {number}\n" for number in range(1000))
SECRET = "kept through upgrades"
