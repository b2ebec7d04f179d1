import secrets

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
    # The bytes of its blocks, and how many more it would take.
    disk_used = models.BigIntegerField(default=0)
    disk_free = models.BigIntegerField(default=0)
    # Web's count of the blocks on it that this database has never heard of.
    unknown_blocks = models.IntegerField(default=0)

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


def new_identity() -> str:
    return secrets.token_hex(16)


class Store(models.Model):
    """The block store's one row."""

    identity = models.CharField(max_length=32, default=new_identity)
    # Rises with each new file.
    turn = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.identity


class File(models.Model):
    """One version of a file. Once it is removed, its row says so to nodes that come back."""

    id = models.CharField(primary_key=True, max_length=32)
    # Its path in UTF-8, while it has one. Every database orders and compares bytes alike.
    key = models.BinaryField(null=True, unique=True)
    size = models.BigIntegerField(default=0)
    block_size = models.BigIntegerField(default=0)
    replicas = models.IntegerField(default=0)
    turn = models.BigIntegerField(default=0)
    whole = models.BooleanField(default=False)
    # Whether it has ever had a path.
    named = models.BooleanField(default=False)
    modified = models.FloatField(default=0)
    removed_at = models.FloatField(null=True)

    class Meta:
        indexes = (models.Index(fields=("removed_at", "key"), name="files_by_removal"),)

    def __str__(self) -> str:
        return self.id if self.key is None else bytes(self.key).decode()


class Block(models.Model):
    id = models.CharField(primary_key=True, max_length=48)
    file = models.ForeignKey(File, models.CASCADE, related_name="blocks")
    index = models.IntegerField()
    size = models.BigIntegerField()
    # The nodes that hold it. Web stores those that it was written to; then it is the coordinator's.
    nodes = models.JSONField()

    def __str__(self) -> str:
        return self.id


class Hold(models.Model):
    """Keeps a file that has no name yet, or none any more."""

    file = models.ForeignKey(File, models.CASCADE, related_name="holds")
    job = models.CharField(max_length=16, blank=True)
    holder = models.CharField(max_length=100)
    label = models.CharField(max_length=1000, blank=True, db_index=True)
    until = models.FloatField(null=True, db_index=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=("job", "holder", "file"), name="one_hold"),)

    def __str__(self) -> str:
        return self.holder
