"""Graphs: Pregel, and the algorithms of LDBC Graphalytics."""

from shoal.graph.graph import Graph
from shoal.graph.per_vertex import Vertex
from shoal.graph.vertices import Vertices

__all__ = ["Graph", "Vertex", "Vertices"]
