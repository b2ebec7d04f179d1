"""One stage's tasks that could start now, indexed by where their data is."""

from collections import OrderedDict, deque
from collections.abc import Iterable


class ReadyTasks:
    """Every operation takes constant amortised time: indexes drop taken tasks as they meet them."""

    __slots__ = ("by_node", "by_rack", "choosy", "hinted", "plain", "since")

    def __init__(self) -> None:
        self.plain: OrderedDict[int, None] = OrderedDict()
        # For each task, the seconds that it is worth waiting for a node with its data.
        self.hinted: OrderedDict[int, float] = OrderedDict()
        # Tasks that some nodes may not take: retries, second copies and votes.
        self.choosy: OrderedDict[int, None] = OrderedDict()
        self.by_node: dict[str, deque[int]] = {}
        self.by_rack: dict[str, deque[int]] = {}
        # When a task last started beside its data, or the first one began to wait.
        self.since = 0.0

    def __len__(self) -> int:
        return len(self.plain) + len(self.hinted) + len(self.choosy)

    def __contains__(self, partition: int) -> bool:
        return partition in self.plain or partition in self.hinted or partition in self.choosy

    def add_hinted(
        self, partition: int, places: Iterable[tuple[str, str]], wait: float, now: float
    ) -> None:
        if not self.hinted:
            self.since = now
        self.hinted[partition] = wait
        for node, rack in places:
            self.by_node.setdefault(node, deque()).append(partition)
            self.by_rack.setdefault(rack, deque()).append(partition)

    def discard(self, partition: int) -> None:
        self.plain.pop(partition, None)
        self.hinted.pop(partition, None)
        self.choosy.pop(partition, None)

    def on_node(self, node: str) -> int | None:
        return self._first(self.by_node.get(node))

    def in_rack(self, rack: str) -> int | None:
        return self._first(self.by_rack.get(rack))

    def _first(self, queue: deque[int] | None) -> int | None:
        while queue:
            if queue[0] in self.hinted:
                return queue[0]
            queue.popleft()
        return None
