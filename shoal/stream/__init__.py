"""Streams: micro-batches on the dataset engine, each committed exactly once."""

from shoal.protocol.streams import Progress
from shoal.stream.control import StreamControl
from shoal.stream.stream import Stream, Windows

__all__ = ["Progress", "Stream", "StreamControl", "Windows"]
