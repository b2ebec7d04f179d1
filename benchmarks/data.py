"""Seeded inputs. Scale 1 is about 580 MB."""

from pathlib import Path

import numpy as np

_ROWS_AT_ONCE = 100_000


class Maker:
    def __init__(self, scale: float, seed: int) -> None:
        self.scale = scale
        self.random = np.random.default_rng(seed)

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.scale))

    def skewed(self, values: int, count: int, exponent: float) -> np.ndarray:
        """Whole numbers below `values`, the smaller ones commoner by Zipf's law."""
        odds = np.arange(1, values + 1) ** -exponent
        return self.random.choice(values, count, p=odds / odds.sum())

    def blocks(self, rows: int) -> list[int]:
        total = self.scaled(rows)
        return [min(_ROWS_AT_ONCE, total - start) for start in range(0, total, _ROWS_AT_ONCE)]

    def text(self):
        letters = self.random.integers(ord("a"), ord("z") + 1, (200_000, 9), np.uint8)
        lengths = self.random.integers(2, 10, len(letters))
        words = [row[:n].tobytes().decode() for row, n in zip(letters, lengths, strict=True)]
        for rows in self.blocks(2_400_000):
            picks = self.skewed(len(words), rows * 12, 1.0).reshape(rows, 12).tolist()
            yield from (" ".join([words[pick] for pick in line]) for line in picks)

    def records(self):
        for rows in self.blocks(2_000_000):
            characters = self.random.integers(ord("0"), ord("z") + 1, (rows, 99), np.uint8)
            yield from (row.tobytes().decode() for row in characters)

    def events(self):
        for rows in self.blocks(2_000_000):
            users = self.skewed(self.scaled(200_000), rows, 0.6).tolist()
            seconds = (1_700_000_000 + self.random.integers(0, 86_400, rows)).tolist()
            pages = self.skewed(5_000, rows, 1.0).tolist()
            for user, second, page in zip(users, seconds, pages, strict=True):
                yield f'{{"user": "u{user}", "ts": {second}, "page": "/p/{page}"}}'

    def orders(self):
        rows = self.scaled(3_000_000)
        buyers = self.random.integers(0, self.scaled(500_000), rows).tolist()
        prices = self.random.integers(100, 50_000, rows).tolist()
        return map("{},c{},{}".format, range(rows), buyers, prices)

    def customers(self):
        rows = self.scaled(500_000)
        return map("c{},r{}".format, range(rows), self.random.integers(0, 50, rows).tolist())

    def edges(self):
        """A ring, so that every vertex has an edge in and out, and nine skewed edges for each."""
        count = self.scaled(100_000)
        ring = np.arange(count) * count + (np.arange(count) + 1) % count
        rest = self.random.integers(0, count, 9 * count) * count + self.skewed(
            count, 9 * count, 0.7
        )
        codes = self.random.permutation(np.union1d(ring, rest))
        return map("{} {}".format, (codes // count).tolist(), (codes % count).tolist())


def make(folder: Path, scale: float, seed: int) -> None:
    """Write the inputs, unless the folder has them."""
    names = ["text.txt", "records.txt", "events.jsonl", "orders.csv", "customers.csv", "edges.txt"]
    folder.mkdir(parents=True, exist_ok=True)
    for index, name in enumerate(names):
        if not (folder / name).exists():
            lines = getattr(Maker(scale, 100 * seed + index), Path(name).stem)()
            with (folder / "partial").open("w") as file:
                file.writelines(f"{line}\n" for line in lines)
            (folder / "partial").rename(folder / name)
