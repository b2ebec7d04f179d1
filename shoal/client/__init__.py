"""Calls to web: public REST, and the internal calls of drivers and nodes."""
