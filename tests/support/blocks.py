"""Look at a local cluster's blocks from outside, and harm them."""

from collections import defaultdict

from shoal.client.blocks.link import Link
from shoal.client.blocks.store import BlockStore
from shoal.client.http import Connection
from shoal.node.blocks import BLOCK_ID
from tests.support.waiting import until


def store_of(cluster):
    return BlockStore(Link.through(Connection(cluster.url, cluster.token)))


def put(cluster, path, data, **params):
    """Store a file through REST, and return its version."""
    response = cluster.api.put(f"/files/{path}", content=data, params=params)
    assert response.status_code == 201, response.text
    return response.json()["version"]


def content(cluster, path):
    return cluster.api.get(f"/files/{path}").raise_for_status().content


def replicas(cluster, version=""):
    """For each block's id, the file of each node that has it on disk."""
    found = defaultdict(dict)
    for path in cluster.home.glob(f"nodes/*/blocks/*/{version}*"):
        if BLOCK_ID.fullmatch(path.name):
            found[path.name][path.parents[2].name] = path
    return dict(found)


def flip(path, offset=100):
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


def until_healthy(cluster, path="", seconds=90):
    until(lambda: cluster.api.get("/fsck", params={"path": path}).json()["healthy"], seconds)


def numbered_lines(count):
    return "".join(f"{number:015d}\n" for number in range(count)).encode()
