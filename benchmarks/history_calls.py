"""What `benchmarks.history` times, in an order that can be repeated.

A call is a method, a path, perhaps a body, and perhaps `-> name=field` to keep a field of its
answer. `<name>` stands for what was kept, and `<job>` for a finished job.
"""

TINY = '"source": "def main(sc): return sc.range(2, partitions=2).count()"'

REST = f"""
POST /jobs {{{TINY}}} -> started=id
POST /sql {{"query": "SELECT 1"}} -> started=id
POST /jobs/<job>/rerun {{}} -> started=id
POST /jobs/<job>/cancel
GET /jobs
GET /jobs?q=absent
GET /jobs?q=huge
GET /jobs?q=job
GET /jobs?q=zz
GET /jobs?state=failed
GET /jobs?state=succeeded
GET /jobs?owner=admin
GET /jobs?pool=x
GET /jobs?definition=x
GET /jobs?since=2000-01-01T00:00:00Z
GET /jobs/<job>
GET /jobs/<job>/brief
GET /jobs/<job>/attempts
GET /jobs/<job>/attempts?state=failed
GET /jobs/<job>/attempts?cause=retry
GET /jobs/<job>/attempts?stage=5
GET /jobs/<job>/attempts/<job>-1.0.1
GET /jobs/<job>/events
GET /jobs/<job>/logs
GET /jobs/<job>/logs?source=driver
GET /jobs/<job>/progress
GET /jobs/<job>/timeline
GET /jobs/<job>/timeline.csv
GET /jobs/<job>/diagnosis
GET /jobs/<job>/series
GET /jobs/<job>/source
GET /jobs/<job>/result
GET /jobs/<job>/result/table
GET /jobs/<job>/stack
POST /definitions {{"name": "tiny", {TINY}}}
GET /definitions
GET /definitions/tiny
GET /definitions/tiny/versions
GET /definitions/tiny/signature
PUT /schedules/tiny {{"cron": "@yearly"}}
GET /schedules
GET /schedules/tiny
GET /schedules/tiny/runs
POST /schedules/tiny/pause
POST /schedules/tiny/resume
POST /schedules/tiny/backfill {{"from": "2020-02-01", "to": "2020-02-02"}}
GET /cluster
GET /events
GET /nodes
GET /nodes/node-1/usage
POST /nodes/spare/drain
POST /nodes/spare/quarantine
POST /nodes/spare/resume
PUT /nodes/spare/rack {{"rack": "other"}}
POST /nodes/spare/retire
POST /nodes/spare/kill
PUT /pools/night {{}}
GET /pools
PUT /files/a/one {{}}
GET /files
GET /files/a/one
GET /blocks/a/one
GET /fsck
POST /files/a/one {{"to": "a/two"}}
DELETE /files/a/two
POST /locks/lock/acquire -> token=token
POST /locks/lock/renew {{"token": <token>}}
GET /locks
GET /locks/lock
POST /locks/lock/release {{"token": <token>}}
DELETE /locks/lock
PUT /queues/work {{"max_attempts": 1}}
POST /queues/work/items {{"items": [{{"value": 1}}]}}
POST /queues/work/claim -> claim=claim
POST /queues/work/extend {{"claim": "<claim>"}}
POST /queues/work/finish {{"claim": "<claim>", "items": []}}
POST /queues/work/fail {{"claim": "<claim>", "id": 0}}
POST /queues/work/retry
GET /queues
GET /queues/work
GET /queues/work/items
GET /streams
POST /streams/stop?name=stream
DELETE /streams?name=other
PUT /tables/one {{"path": "shoal://one.txt"}}
GET /tables
GET /tables/one
DELETE /tables/one
GET /me
POST /me/link
PUT /users/viewer {{"role": "viewer"}}
GET /users
POST /tokens {{"name": "token"}} -> token=id
GET /tokens
DELETE /tokens/<token>
PUT /secrets/NAME {{"value": "value"}}
GET /secrets
DELETE /secrets/NAME
PUT /webhooks/hook {{"url": "http://127.0.0.1:1/"}}
GET /webhooks
DELETE /webhooks/hook
GET /audit
"""
# With nothing running, outside a demonstration, and for an item that was never claimed.
REFUSED = ("/stack", "/kill", "/fail")

PAGES = """
/ /?q=absent /jobs/<job>/ /submit/ /submit/?job=<job> /definitions/ /definitions/tiny/ /schedules/
/schedule/?definition=tiny /schedules/tiny/ /schedules/tiny/edit/ /files/ /files/one.txt /cluster/
/secrets/ /account/ /queues/ /queues/work/ /locks/ /streams/ /sql/ /api/docs/ /sign-in/ /metrics
/admin/ /admin/cluster/node/ /admin/cluster/pool/ /admin/accounts/user/ /admin/accounts/token/
/admin/admin/logentry/ /admin/jobs/webhook/ /admin/jobs/notice/
"""

LAST = """
DELETE /schedules/tiny
DELETE /queues/work
"""

COMMANDS = """
run tiny
rerun <job>
jobs
wait <job>
logs <job>
cancel <job>
nodes
doctor
link
schedule tiny @yearly
schedules
backfill tiny --from 2020-02-01 --to 2020-02-02
unschedule tiny
secret ls
table ls
fs ls
fs du
fs cat one.txt
fs fsck
"""
