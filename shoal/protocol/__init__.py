"""What Shoal's processes say to each other, as msgspec types. Nothing here is pickled."""

VERSION = 1
# Of what a job stores for its drivers and runners: functions, broadcasts, results and checkpoints.
PAYLOAD_FORMAT = 1
