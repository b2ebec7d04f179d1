"""What each stage of a query does and why, as `EXPLAIN` and the job's page tell it."""

from __future__ import annotations

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, replace

from shoal.dataset.stages import Stage


@dataclass(frozen=True)
class Work:
    """The steps of one fragment so far."""

    verbs: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        verbs = list(dict.fromkeys(self.verbs))
        return " → ".join(verbs if len(verbs) <= 5 else [*verbs[:2], "…", *verbs[-2:]]) or "sql"

    def then(self, verb: str, detail: str = "") -> Work:
        if not verb:
            return self
        return Work((*self.verbs, verb), (*self.lines, f"{verb} {detail}".strip()))

    def noting(self, line: str) -> Work:
        return replace(self, lines=(*self.lines, line))

    def beside(self, other: Work) -> Work:
        return Work(self.verbs + other.verbs, self.lines + other.lines)


def amount(size: float) -> str:
    for unit in ("bytes", "KB", "MB", "GB"):
        if size < 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:,.0f} TB"


class Report:
    def __init__(self, readable: Callable[[str], str]) -> None:
        self._readable = readable
        self._stages: list[list[str]] = []
        self._numbers: dict[Stage, int] = {}

    def finish(self, tasks: int, work: Work, ending: str) -> None:
        heading = f"Stage {len(self._stages) + 1}: {tasks:,} {'task' if tasks == 1 else 'tasks'}"
        self._stages.append([heading, *work.lines, ending])

    def add(self, stage: Stage, work: Work, ending: str) -> Work:
        """Gives the first step of whatever reads the stage."""
        self._numbers[stage] = len(self._stages)
        self.finish(stage.partitions, work, ending)
        return Work(lines=(f"read stage {len(self._stages)}",))

    def measured(self, stage: Stage, rows: int, size: int) -> None:
        self._stages[self._numbers[stage]].append(f"measured {rows:,} rows, {amount(size)}")

    def lines(self) -> list[str]:
        return [
            f"  {textwrap.shorten(self._readable(line), 300, placeholder=' …')}" if index else line
            for stage in self._stages
            for index, line in enumerate(stage)
        ]
