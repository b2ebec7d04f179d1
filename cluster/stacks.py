"""Ask a node where one of its runners is in its code."""

import httpx

from cluster import endpoints, nodes
from cluster.problems import RefusalError


def fetch(node: str, job: str, source: str) -> str:
    url = f"{nodes.find(node).address}/stacks/{job}/{source}"
    headers = {"Authorization": f"Bearer {endpoints.sign('peer', 'peer')}"}
    try:
        answer = httpx.get(url, headers=headers, timeout=5, trust_env=False)
    except httpx.TransportError:
        raise RefusalError(409, f"{node} does not answer") from None
    if not answer.is_success:
        raise RefusalError(409, answer.text)
    return answer.text
