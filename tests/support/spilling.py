"""Make any dataset's records pass through the disk."""

CRAMPED = {"memory": "1KB"}


def held(dataset):
    """The same records in the same order, after a sort that spills in a cramped job."""
    return dataset.sort_by(lambda _: "key" * 400, partitions=2)
