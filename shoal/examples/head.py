from shoal import Context


def main(sc: Context, input: str, lines: int = 10) -> list[str]:
    """Show the first lines of text files."""
    return sc.read_text(input).take(lines)
