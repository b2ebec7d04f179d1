"""The class that users hold. Its methods are grouped in the modules beside this one."""

from typing import TYPE_CHECKING

from shoal.dataset.actions import Actions
from shoal.dataset.base import T_co
from shoal.dataset.iteration import Iteration
from shoal.dataset.ordered import Ordered
from shoal.dataset.other_names import no_such
from shoal.dataset.statistics import Statistics
from shoal.dataset.two_sided import TwoSided
from shoal.dataset.writing import Writers


class Dataset(
    Actions[T_co], TwoSided[T_co], Ordered[T_co], Statistics[T_co], Writers[T_co], Iteration[T_co]
):
    """An immutable, partitioned collection. Nothing is computed until an action needs it."""

    def __repr__(self) -> str:
        return "<a dataset; take(n) or collect() gives its records>"

    # Hidden from type checkers, which would then accept any name.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            raise no_such(self, "a dataset", name)
