"""Readers and writers of files and databases. The names here are for formats of users' own."""

from shoal.formats.files import BadRecord, Reader, Writer
from shoal.formats.splits import Piece
from shoal.storage.commit import Sink

__all__ = ["BadRecord", "Piece", "Reader", "Sink", "Writer"]
