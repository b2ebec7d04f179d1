"""A node: a Celery worker that hands attempts to runners, with a data server and a heartbeat."""
