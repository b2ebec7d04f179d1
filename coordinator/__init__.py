"""The loop around the scheduler: load, step, save, send."""
