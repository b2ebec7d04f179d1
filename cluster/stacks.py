"""Ask a node where one of its runners is in its code."""

from cluster import nodes
from cluster.problems import RefusalError
from shoal.client import peers


def fetch(node: str, job: str, source: str) -> str:
    path = f"/stacks/{job}/{source}"
    try:
        with peers.ask(nodes.find(node).address, nodes.web_token(), "GET", path) as answer:
            return answer.read().decode()
    except peers.RefusedError as error:
        raise RefusalError(409, str(error)) from None
    except peers.PEER_ERRORS:
        raise RefusalError(409, f"{node} does not answer") from None
