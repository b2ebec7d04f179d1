"""Decides what runs where. It has no I/O, clock or randomness: events in, rows and commands out."""

from shoal.scheduler.machine import Event, Scheduler, Step

__all__ = ["Event", "Scheduler", "Step"]
