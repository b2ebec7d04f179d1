"""Definitions, jobs and their history."""
