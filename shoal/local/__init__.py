"""A whole cluster on this machine, and how commands find a cluster."""
