"""Encrypts what a job with secrets stores, because its functions and records may hold them."""

from shoal.errors import ClusterError

_MARK = b"shoal-sealed-1:"


def seal(key: bytes, data: bytes) -> bytes:
    """The same bytes give the same result, so digests and checksums still compare."""
    if not key:
        return data
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    return _MARK + AESSIV(key).encrypt(data, None)


def is_sealed(data: bytes) -> bool:
    return data.startswith(_MARK)


def unseal(key: bytes, data: bytes) -> bytes:
    if not key or not is_sealed(data):
        return data
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    try:
        return AESSIV(key).decrypt(memoryview(data)[len(_MARK) :], None)
    except InvalidTag:
        raise ClusterError("a stored payload is from another SHOAL_SECRET_KEY") from None
