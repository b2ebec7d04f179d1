"""Work queues. They belong to no job, and stay until they are deleted."""

from django.db import models

from shoal.protocol import limits


class Queue(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    max_attempts = models.IntegerField(default=limits.ITEM_ATTEMPTS)

    def __str__(self) -> str:
        return self.name


class Item(models.Model):
    queue = models.ForeignKey(Queue, models.CASCADE, related_name="items", db_index=False)
    key = models.CharField(max_length=limits.ITEM_KEY, null=True)  # noqa: DJ001
    # The call that put it, and its place in that call.
    origin = models.CharField(max_length=32)
    place = models.IntegerField()
    state = models.CharField(max_length=16, default="pending")
    attempts = models.IntegerField(default=0)
    # Whether its last claim ran out, as when its worker died.
    lapsed = models.BooleanField(default=False)
    claim = models.CharField(max_length=32, db_index=True)
    worker = models.CharField(max_length=200, blank=True)
    claimed_at = models.DateTimeField(null=True)
    # When a pending item may be tried again, or a claim runs out.
    due_at = models.DateTimeField(null=True)
    error = models.TextField(blank=True)
    # JSON text, and its length.
    size = models.IntegerField()
    value = models.TextField()
    result = models.TextField(null=True)  # noqa: DJ001

    class Meta:
        indexes = (
            models.Index(fields=("queue", "state", "id"), name="items_in_order"),
            models.Index(fields=("queue", "id"), name="items_of_queue"),
        )
        constraints = (
            models.UniqueConstraint(fields=("queue", "key"), name="one_item_per_key"),
            models.UniqueConstraint(fields=("origin", "place"), name="one_item_per_put"),
        )

    def __str__(self) -> str:
        return f"{self.queue_id}, item {self.pk}"
