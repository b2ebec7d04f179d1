"""Celery as a lossy transport. Retries, results and liveness are the scheduler's."""

from celery import Celery
from kombu.serialization import register

_SERIALIZER = "shoal"


def make_app(redis_url: str) -> Celery:
    # A task's one argument is a `Delivery` that is msgpack already, so it passes through.
    register(
        _SERIALIZER,
        encoder=lambda body: body[0][0],
        decoder=lambda data: ((data,), {}, {}),
        content_type="application/x-shoal",
        content_encoding="binary",
    )
    app = Celery("shoal", broker=redis_url, fixups=[], set_as_current=False)
    app.conf.update(
        task_serializer=_SERIALIZER,
        accept_content=[_SERIALIZER],
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options={
            # With it, a Redis restart can crash the worker and long tasks are delivered twice.
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "max_retries": 0,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_prefetch_multiplier=0,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app
