"""The block store's catalogue: which files exist, under which names, and where their blocks are."""
