from jobs.models.jobs import UNENDED, Code, CodeFile, Definition, Job
from jobs.models.queues import Item, Queue
from jobs.models.schedules import Firing, Schedule
from jobs.models.stored import LogChunk, Memo, Payload, Point
from jobs.models.streams import Part, Stream
from jobs.models.tables import Table
from jobs.models.webhooks import Notice, Webhook
from jobs.models.work import Action, Attempt, Event, Stage, StageSpec, Tally, Totals

__all__ = [
    "UNENDED",
    "Action",
    "Attempt",
    "Code",
    "CodeFile",
    "Definition",
    "Event",
    "Firing",
    "Item",
    "Job",
    "LogChunk",
    "Memo",
    "Notice",
    "Part",
    "Payload",
    "Point",
    "Queue",
    "Schedule",
    "Stage",
    "StageSpec",
    "Stream",
    "Table",
    "Tally",
    "Totals",
    "Webhook",
]
