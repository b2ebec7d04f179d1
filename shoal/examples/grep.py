import re

from shoal import Context


def main(
    sc: Context, input: str, pattern: str, ignore_case: bool = False, output: str | None = None
) -> list[str] | str:
    """Find the lines that match a regular expression. With `output`, write them there."""
    expression = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    matches = sc.read_text(input).filter(expression.search)
    if output is None:
        return matches.collect()
    matches.write_text(output)
    return output
