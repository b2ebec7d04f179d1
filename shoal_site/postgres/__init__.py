"""A database backend, which Django finds by this name and `base`."""
