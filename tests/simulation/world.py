"""Time, chance and the lossy network. All of a run follows from its seed."""

import heapq
import itertools
import random

import msgspec


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = 0.0
        # While it is stormy, things go wrong. Afterwards everything must finish.
        self.stormy = True
        self.loss = self.random.choice([0, 0.02, 0.15])
        self._agenda = []
        self._order = itertools.count()

    def after(self, seconds, function, *arguments):
        heapq.heappush(self._agenda, (self.now + seconds, next(self._order), function, arguments))

    def run(self, seconds, finished=lambda: False):
        """May be called from inside an event, which is then frozen while the world goes on."""
        end = self.now + seconds
        while self._agenda and self._agenda[0][0] <= end and not finished():
            due, _, function, arguments = heapq.heappop(self._agenda)
            self.now = max(self.now, due)
            function(*arguments)

    def mishap(self, odds):
        return self.stormy and self.random.random() < odds

    def transmit(self, deliver, message, kind):
        """Messages are lost, doubled, and late enough to be reordered."""
        data = msgspec.msgpack.encode(message)
        if self.mishap(self.loss):
            return
        for _ in range(1 + self.mishap(self.loss)):
            late = self.random.uniform(0, 5) if self.mishap(self.loss) else 0
            delay = late + self.random.uniform(0.001, 0.01)
            self.after(delay, deliver, msgspec.msgpack.decode(data, type=kind))
