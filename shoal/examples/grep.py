import re

from shoal import Context, UsageError


def main(
    sc: Context, input: str, pattern: str, ignore_case: bool = False, output: str | None = None
) -> list[str] | str:
    """Find the lines that match a regular expression. With `output`, write them there."""
    try:
        expression = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}") from None
    matches = sc.read_text(input).filter(expression.search)
    if output is None:
        return matches.collect()
    matches.write_text(output)
    return output
