from shoal import Context


def main(
    sc: Context, input: str, output: str, reverse: bool = False, overwrite: bool = False
) -> str:
    """Sort the lines of text files into a folder of parts."""
    lines = sc.read_text(input).sort_by(str, ascending=not reverse)
    lines.write_text(output, overwrite=overwrite)
    return output
