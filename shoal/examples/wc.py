from collections.abc import Iterator

from shoal import Context


def measure(lines: Iterator[str]) -> Iterator[tuple[int, int, int]]:
    count = words = characters = 0
    for line in lines:
        count += 1
        words += len(line.split())
        characters += len(line)
    yield count, words, characters


def main(sc: Context, input: str) -> dict[str, int]:
    """Count the lines, words and characters of text files. Line ends are not characters."""
    totals = map(sum, zip(*sc.read_text(input).map_partitions(measure).collect(), strict=True))
    return dict(zip(("lines", "words", "characters"), totals, strict=True))
