"""Where blocks belong, and the pure machine that keeps them there."""
