"""Hadoop Streaming: mappers and reducers that are programs in any language."""
