"""Every bound on size, count and time, by name. Times are in seconds and sizes in bytes."""

KB = 1 << 10
MB = 1 << 20
GB = 1 << 30

# Sizes
INLINE_PAYLOAD = 32 * KB  # larger payloads travel by digest, not inside plans and reports
PAYLOAD = 900 * MB  # one function, broadcast, parallelized partition or partition of a result
REQUEST = 64 * MB
REQUEST_RATE = 500  # for each second, caller and web process
REQUEST_BURST = 10.0  # so many seconds' requests may come at once
JSON_NESTING = 200
SOURCE = 1 * MB
MODULES = 32 * MB  # with the files that a REST call brings
FILES = 900 * MB  # all of a job's files
UNPACKED = 8 * GB  # one of those, if it is an archive
ARCHIVE_MEMBERS = 250_000
ENVIRONMENTS_KEPT = 16  # on each node, beyond those in use
RESULT = 32 * MB
COLLECT = 2 * GB  # in the driver's memory; the default of `max_collect`
SLOT_MEMORY = 512 * MB  # assumed by a job that begins before any node has joined
LOG = 4 * MB  # for each attempt or driver
ERROR_TEXT = 16 * KB
PARTITIONS = 200_000
LINE = 256 * MB
CSV_ROW = 9 * MB
DATABASE_CONNECTIONS = 16  # that read one query
JSON_RECORD = 256 * MB  # one value in a JSON document

RUNNER_ALLOWANCE = 384 * MB  # what Python and its libraries take, beyond a task's memory

# Pages
SERIES = 32  # named values in one round
SERIES_ROUNDS = 5000  # the latest are kept
STAGES_SHOWN = 2000  # at a time, on a job's page
EVENTS_SHOWN = 500
RESULT_ROWS_SHOWN = 1000
PAGE_TEXT = 8 * MB  # of log chunks or queue items in one page of a list
TIMELINE_PAGE = 20_000  # attempts
UPDATE_EVERY = 0.08  # changes gather this long before pages get them
BEACON_EVERY = 2.0
SOCKET_CHECK_EVERY = 30.0  # whether its user is still signed in
USAGE_EVERY = 5.0
USAGE_KEPT = 720  # samples of each node
SECRET = 64 * KB
BACKFILL = 10_000  # due times at once
WEBHOOK_TRIES = 8
WEBHOOK_PAUSE = 10.0  # for an answer, and before the second try; each pause is thrice the last
SIGN_IN_FAILURES = 5  # for one name, before a pause
SIGN_IN_PAUSE = 300.0

# SQL
SQL_TEXT = 256 * KB
SQL_ONE_TASK = 4 * MB  # no more than this is not worth splitting
SQL_BROADCAST = 32 * MB
SQL_PARTITION = 128 * MB
SQL_BATCH = 8 * MB
SQL_LEAST_MEMORY = 128 * MB  # DuckDB needs this much to spill
SQL_PAGE_ROWS = 1000

# Liveness
HEARTBEAT_EVERY = 0.5
PROBE_EVERY = 0.25
NODE_SILENCE = 2.5
RESEND_AFTER = 1.5  # a command that no heartbeat confirms is sent again
LEADER_LEASE = 5.0
DATABASE_LOCK = 60.0  # how long to wait for a SQLite file that another is writing
TRANSFER_STALL = 10.0
SERVER_PATIENCE = 120.0  # how long a client keeps trying a web server that is away
CLIENT_PING_EVERY = 10.0
BLOCK_CLIENT_SILENCE = 120.0  # `with connect()`
NOTEBOOK_CLIENT_SILENCE = 3600.0  # `connect()` without `with`
NO_NODE_PATIENCE = 300.0

# Recovery
NODE_LOSSES_PER_TASK = 6
FETCH_FAILURES_PER_TASK = 12
DRIVER_STARTS = 5
STRANDINGS_FORGIVEN = 360  # starts that could not reach web, which take 2 minutes each
COMMIT_RETRIES = 3  # even when the job asks for fewer
BLAMES_BEFORE_QUARANTINE = 8
OUTVOTES_BEFORE_QUARANTINE = 3

# Scheduling
DRIVERS_PER_SLOT = 4
QUEUED_WORK = 0.05  # how much work a slot is sent ahead
RETURN_AFTER = 0.25  # a node gives back short work sent ahead that has not started by then
LONGEST_AHEAD = 5.0  # longer tasks gain under a thousandth from being sent ahead
TRANSFER_RATE = 100 * MB  # for each second; prices the wait for a node that has the data
PULLED_SEGMENT = 128 * KB  # smaller ones are not worth pulling ahead of their reader
LOCALITY_WAIT = 3.0

# Locks and queues
SHORTEST_TTL = 0.1
LONGEST_TTL = 7 * 24 * 3600
LOCK_NAME = 150
LOCK_WAIT = 3600.0
WAITER_SILENCE = 6.0  # a waiter that has not asked for this long is passed over
ITEM = 1 * MB
ITEM_TOO_LARGE = "an item or its result is at most 1 MB as JSON; put a file's path instead"
ITEM_KEY = 500
ITEM_ATTEMPTS = 5
ITEMS_PER_CALL = 1000
ITEM_BATCH = 8 * MB

# Streams
ROUND_ACTIONS = 100  # how many of a stream's latest actions keep their history
ROUND_EVENTS = 1000
STREAM_LEASE = 10.0
STREAM_NAME = 500
STREAM_BATCH = 128 * MB  # a batch takes no more files or entries once it has this much

# Graphs and learning
EDGES_PER_PARTITION = 1_000_000  # a task sorts this many in about 100 MB
FEATURES = 1 << 24
DENSE_FEATURES = 2048  # for correlation and quantiles
CLASSES = 10_000

# The block store
BLOCK = 64 * MB
SMALLEST_BLOCK = 1 * KB
LARGEST_BLOCK = 2 * GB
BLOCKS_PER_FILE = 100_000
REPLICAS = 3
MOST_REPLICAS = 16
PATH = 1000
FILES_LISTED = 500_000
BLOCK_PAYLOAD = 1 * MB  # larger payloads are blocks, not database rows
DISK_RESERVE = 1 * GB  # what blocks leave free for tasks; at most a twentieth of the disk
HOLD = 3600.0  # how long a reader or an upload that has gone quiet keeps its file
REMOVAL_REMEMBERED = 30 * 86400.0
REPLICA_PATIENCE = 20.0  # how long a transfer waits for a node that may come back
REPAIR_AFTER = 60.0
COPIES_PER_NODE = 4
SLOWEST_COPY = 2 * MB  # for each second
COPY_AGAIN_AFTER = 2.0
INVENTORY_EVERY = 600.0
INVENTORY_PATIENCE = 5.0
ROSTER_EVERY = 2.0
SCRUB_RATE = 20 * MB  # for each second
SCRUB_PAUSE = 5.0  # between passes, with a rest of so many times the last pass's length:
SCRUB_REST = 9
