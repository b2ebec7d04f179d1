"""The block store's client: the same code in tasks, commands and web."""
