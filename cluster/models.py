from django.db import models


class Node(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    # The last incarnation that web handed out. Every other field is the coordinator's.
    joins = models.IntegerField(default=0)
    incarnation = models.IntegerField(default=0)
    rack = models.CharField(max_length=100)
    slots = models.IntegerField(default=0)
    memory = models.BigIntegerField(default=0)
    address = models.CharField(max_length=300)
    mode = models.CharField(max_length=16, default="up")
    state = models.CharField(max_length=16, default="lost")
    reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.name


class Pool(models.Model):
    name = models.CharField(primary_key=True, max_length=100)
    weight = models.FloatField(default=1.0)
    limit = models.IntegerField(null=True, blank=True, help_text="The most slots that it may use.")

    def __str__(self) -> str:
        return self.name


class Lease(models.Model):
    name = models.CharField(primary_key=True, max_length=200)
    holder = models.CharField(max_length=200)
    # Rises each time that the lease passes on.
    token = models.BigIntegerField(default=0)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class Waiter(models.Model):
    """A place in the line for a lock. The lowest id that has not expired is next."""

    lease = models.CharField(max_length=200)
    ticket = models.CharField(max_length=64)
    holder = models.CharField(max_length=200)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=("lease", "ticket"), name="one_place"),)

    def __str__(self) -> str:
        return self.holder


class Request(models.Model):
    """Something for the coordinator to do. It deletes the row as it saves the effect."""

    body = models.BinaryField()

    def __str__(self) -> str:
        return f"request {self.pk}"
