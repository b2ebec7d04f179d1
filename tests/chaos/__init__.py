"""Real jobs on real processes, under random kills, freezes, wiped disks and partitions."""
