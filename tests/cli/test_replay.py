import re

from tests.support.blocks import put

SPEND = """
import json, random

def parse_order(line):
    order = json.loads(line)
    return order["customer"], order["cents"]

def share(pair):
    customer, cents = pair
    luck = random.random()
    if customer == "c7":
        raise ValueError(f"unlucky {luck}")
    return cents

def main(sc, orders: str, out: str):
    totals = sc.read_text(orders, 3).map(parse_order).reduce_by_key(lambda a, b: a + b, 2)
    totals.map(share).write_text(out)
"""


def fail(cluster, tmp_path, extra=""):
    lines = [f'{{"customer": "c{n % 9}", "cents": {n}}}\n' for n in range(90)]
    (tmp_path / "orders.jsonl").write_text("".join(lines) + extra)
    (tmp_path / "spend.py").write_text(SPEND)
    arguments = ("spend.py", "orders=orders.jsonl", "out=out", "--retries", 0)
    ran = cluster.shoal("run", *arguments, cwd=tmp_path)
    assert ran.returncode == 1
    # A replay has the job's own code, not the file as it is now.
    (tmp_path / "spend.py").unlink()
    return ran.stderr, re.search(r"debug: +shoal replay (\S+)", ran.stderr)[1]


def test_a_named_bad_record_is_replayed_in_the_users_frame(cluster, tmp_path):
    said, attempt = fail(cluster, tmp_path, "n/a\n")
    assert "orders.jsonl, line 91: parse_order raised json.decoder.JSONDecodeError" in said
    assert "at:      spend.py:5 in parse_order" in said
    replayed = cluster.shoal("replay", attempt, input="p 'LINE', line\nq\n")
    assert replayed.returncode == 1
    assert "orders.jsonl, line 91" in replayed.stderr
    assert "-> order = json.loads(line)" in replayed.stdout
    assert "('LINE', 'n/a')" in replayed.stdout


def test_a_replay_after_a_shuffle_has_the_same_input_and_random_numbers(cluster, tmp_path):
    said, attempt = fail(cluster, tmp_path)
    luck = re.search(r"key 'c7': share raised ValueError: unlucky (\S+)", said)[1]
    replayed = cluster.shoal("replay", attempt, input="p cents, luck\nq\n")
    assert f"({sum(range(7, 90, 9))}, {luck})" in replayed.stdout
    stepped = cluster.shoal("replay", attempt, "--step", input="p a < b\nq\n")
    assert "<lambda>()\n-> totals = sc.read_text" in stepped.stdout
    assert "(Pdb) True" in stepped.stdout
    assert not (tmp_path / "out").exists()


def test_an_unknown_attempt_is_refused(cluster):
    refused = cluster.shoal("replay", "nonsense")
    assert refused.returncode == 1
    assert "is not an attempt" in refused.stderr


def test_a_replay_reads_stored_input_after_its_job_has_ended(cluster, tmp_path):
    put(cluster, "replayed-orders", b"n/a\n")
    (tmp_path / "spend.py").write_text(SPEND)
    arguments = ("spend.py", "orders=shoal://replayed-orders", "out=out", "--retries", 0)
    said = cluster.shoal("run", *arguments, cwd=tmp_path).stderr
    attempt = re.search(r"debug: +shoal replay (\S+)", said)[1]
    assert "('LINE', 'n/a')" in cluster.shoal("replay", attempt, input="p 'LINE', line\nq\n").stdout
