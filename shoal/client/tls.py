"""TLS is on for a server that is given SHOAL_TLS_CERT. Its clients also trust SHOAL_TLS_CA."""

import functools
import os
import ssl

from shoal.errors import UsageError


def server_files() -> tuple[str | None, str | None]:
    return os.environ.get("SHOAL_TLS_CERT") or None, os.environ.get("SHOAL_TLS_KEY") or None


def for_server() -> ssl.SSLContext | None:
    certificate, key = server_files()
    if certificate is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key)
    except OSError as error:
        raise UsageError(f"cannot use SHOAL_TLS_CERT and SHOAL_TLS_KEY: {error}") from None
    return context


@functools.cache
def for_client() -> ssl.SSLContext:
    context = ssl.create_default_context()
    if authority := os.environ.get("SHOAL_TLS_CA"):
        try:
            context.load_verify_locations(authority)
        except OSError as error:
            raise UsageError(f"cannot use SHOAL_TLS_CA: {error}") from None
    return context
