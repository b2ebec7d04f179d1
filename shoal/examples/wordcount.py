from shoal import Context


def main(sc: Context, input: str, top: int = 10) -> list[tuple[str, int]]:
    """Find the commonest words in text files."""
    words = sc.read_text(input).flat_map(str.split)
    return words.frequencies().top(top, key=lambda pair: pair[1])
