"""The right answers: from networkx, or from the definition where it has none."""

import math
import random
from collections import Counter

import networkx as nx


def random_edges(seed, vertices=60, edges=150):
    """With self-loops and repeated edges."""
    draw = random.Random(seed)
    listed = [
        (draw.randrange(vertices), draw.randrange(vertices), draw.randrange(20) / 4)
        for _ in range(edges)
    ]
    return listed + [(a, b, w + 1) for a, b, w in listed[:10]] + [(3, 3, 1.0), (0, 1, 2.0)]


def network(edges, vertices=(), directed=True):
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(vertices)
    graph.add_weighted_edges_from(sorted(edges, key=lambda edge: -edge[2]))
    return graph


def pagerank(graph):
    return nx.pagerank(graph, weight=None, tol=1e-14, max_iter=1000)


def bfs(graph, source):
    return dict.fromkeys(graph, math.inf) | nx.single_source_shortest_path_length(graph, source)


def shortest_paths(graph, source):
    return dict.fromkeys(graph, math.inf) | nx.single_source_dijkstra_path_length(graph, source)


def components(graph):
    return {v: min(part) for part in nx.connected_components(graph.to_undirected()) for v in part}


def label_propagation(graph, iterations):
    labels = {vertex: vertex for vertex in graph}
    for _ in range(iterations):
        heard = {v: Counter(labels[n] for n in nx.all_neighbors(graph, v)) for v in graph}
        labels = {
            v: min(counts, key=lambda label: (-counts[label], label), default=labels[v])
            for v, counts in heard.items()
        }
    return labels


def clustering(graph):
    if not graph.is_directed():
        return nx.clustering(graph)
    around = {v: set(nx.all_neighbors(graph, v)) - {v} for v in graph}
    return {
        v: sum(a != b for a, b in graph.subgraph(near).edges) / max(1, len(near) * (len(near) - 1))
        for v, near in around.items()
    }
