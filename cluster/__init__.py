"""Nodes, pools and leases, and the requests that web leaves for the coordinator."""
