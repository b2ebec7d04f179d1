"""The real coordinator loop and scheduler, in a seeded world of faulty parts."""
