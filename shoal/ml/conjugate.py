"""Linear systems with too many unknowns to gather their matrix: each product is a pass."""

import warnings
from collections.abc import Callable

from shoal.graph.arrays import Array

_MOST_PASSES = 2000


def solve(product: Callable[[Array], Array], target: Array, tolerance: float) -> Array:
    """By conjugate gradients, until the residual is `tolerance` times the target."""
    from scipy.sparse.linalg import LinearOperator, cg

    matrix = LinearOperator((len(target), len(target)), product, dtype=float)
    solution, unfinished = cg(matrix, target, rtol=tolerance, maxiter=_MOST_PASSES)
    if unfinished:
        advice = "scale the features, or penalise the coefficients more"
        warnings.warn(f"no convergence in {_MOST_PASSES} passes; {advice}", stacklevel=2)
    return solution  # type: ignore[no-any-return]
