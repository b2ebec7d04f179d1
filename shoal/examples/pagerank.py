from shoal import Context
from shoal.graph import Graph


def main(sc: Context, input: str, top: int = 10, damping: float = 0.85) -> list[tuple[str, float]]:
    """Rank the vertices of a graph whose lines are `source target`. `#` starts a comment line."""
    fields = sc.read_text(input).map(lambda line: line.replace(",", " ").split())
    edges = fields.filter(lambda edge: edge and not edge[0].startswith("#")).map(lambda e: e[:2])
    return Graph(edges).pagerank(damping).top(top, key=lambda pair: pair[1])
