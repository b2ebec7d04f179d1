"""Reach whatever fsspec can, with errors that a user can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from shoal.errors import Error, UsageError


def filesystem(url: str) -> tuple[Any, str]:
    """The file system of a URL and the path in it. It remembers no listing."""
    import fsspec

    try:
        system, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ValueError, ImportError) as error:
        raise UsageError(f"cannot use {shown(url)}: {shown(str(error))}") from None
    return system, path.rstrip("/")


def shown(text: str) -> str:
    """With no URL's password or query, nor a web URL's user, which may be a token."""
    text = re.sub(r"(https?://)[^/\s]*@", r"\1", text)
    text = re.sub(r"(://[^/:@]*):[^/]*@", r"\1:…@", text)
    return re.sub(r"(https?://[^?\s]*)\?\S*|(://[^?]*)\?[\w.-]+=\S*", r"\1\2", text)


@contextmanager
def explained(kind: type[Error], doing: str, url: str) -> Iterator[None]:
    """Each file system has errors of its own. Only those that a retry cannot mend become `kind`."""
    try:
        yield
    except Error:
        raise
    except (FileNotFoundError, PermissionError) as error:
        why = "it does not exist" if isinstance(error, FileNotFoundError) else shown(str(error))
        raise kind(f"cannot {doing} {shown(url)}: {why}") from None
    except Exception as error:
        why = f"{type(error).__name__}: {shown(str(error))}"
        raise RemoteError(f"cannot {doing} {shown(url)}: {why}") from None


class RemoteError(Error):
    """The store did not answer, or failed in a way that may pass."""


def files_under(system: Any, path: str) -> dict[str, dict[str, Any]]:
    if "http" in system.protocol:
        # A web server has no folders, only pages with links.
        return {path: system.info(path)}
    found = {
        name: info
        for name, info in system.find(path, detail=True).items()
        if info["type"] == "file" and not name.endswith("/") and name.startswith(f"{path}/")
    }
    with suppress(FileNotFoundError):
        if not found and (info := system.info(path))["type"] == "file":
            return {path: info}
    return found
