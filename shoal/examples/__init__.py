"""Job files that come with Shoal, and run by name: `shoal run wordcount input=FILE`."""

from importlib import resources


def sources() -> dict[str, str]:
    files = sorted(resources.files(__name__).iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".py"): file.read_text(encoding="utf-8")
        for file in files
        if file.name.endswith(".py") and not file.name.startswith("_")
    }
