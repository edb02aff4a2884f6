"""Removing what a stopped controller leaves: its aggregate, and its queues, which would keep growing."""

import contextlib
from collections.abc import Iterator
from typing import Any

import amqp
import oslo_messaging
from oslo_config import cfg

from nova_green import conf as options
from nova_green import rpc
from nova_green.controller.cloud import notifications
from nova_green.controller.cloud.gateway import Gateway
from nova_green.controller.rpc.private_oslo_messaging import kombu_connection, url_of
from nova_green.controller.rpc.service import SERVER, cell_name
from nova_green.errors import GreenError

FANOUT = f"{rpc.TOPIC}_fanout"  # an exchange, and with `rabbit_stream_fanout` a queue too
LEADER_FANOUT = f"{rpc.LEADER_TOPIC}_fanout"
QUEUES = (
    *(rpc.TOPIC, f"{rpc.TOPIC}.{SERVER}", FANOUT),
    *(rpc.LEADER_TOPIC, f"{rpc.LEADER_TOPIC}.{SERVER}", LEADER_FANOUT),
    notifications.QUEUE,
)


def remove_queues_and_aggregate(conf: cfg.ConfigOpts, gateway: Gateway) -> list[tuple[str, str]]:
    """What was removed, and from where. Nothing is removed while a host sleeps or a controller listens."""
    services, unreachable = gateway.services()
    if asleep := sorted({host for host, service in services.items() if service.disabled_by_us} | unreachable):
        raise GreenError(
            f"still disabled by nova-green, or out of reach: {', '.join(asleep)}: run `rescue` first"
        )
    options.register(conf, options.controller)
    urls = [None, *filter(None, conf.green_controller.cell_transport_urls)]
    removed = []
    with contextlib.ExitStack() as stack:
        transports = [oslo_messaging.get_rpc_transport(conf, url) for url in urls]
        transports.append(oslo_messaging.get_notification_transport(conf))
        by_name = {cell_name(url_of(transport)): transport for transport in transports}
        brokers = {
            name: stack.enter_context(_connected(name, transport)) for name, transport in by_name.items()
        }
        found = {
            (name, queue): _consumers(broker, queue) for name, broker in brokers.items() for queue in QUEUES
        }
        if any(found.values()):
            raise GreenError("a controller is still listening: stop every one first")
        for (name, queue), consumers in found.items():
            if consumers is not None:
                brokers[name].channel().queue_delete(queue)
                removed.append((f"queue {queue}", name))
        for broker in brokers.values():
            for exchange in (rpc.EXCHANGE, FANOUT, LEADER_FANOUT):
                broker.channel().exchange_delete(exchange)
    for aggregate in gateway.aggregates():
        if aggregate.is_ours:
            gateway.delete_aggregate(aggregate)
            removed.append((f"aggregate {aggregate.name}", "Nova"))
    return removed


@contextlib.contextmanager
def _connected(name: str, transport: Any) -> Iterator[Any]:
    try:
        with kombu_connection(transport) as connection:
            yield connection
    except (OSError, amqp.AMQPError, oslo_messaging.MessagingException) as error:
        raise GreenError(f"the broker {name} cannot be used: {type(error).__name__}") from None
    finally:
        transport.cleanup()


def _consumers(broker: Any, queue: str) -> int | None:
    """None if there is no such queue."""
    try:
        return int(broker.channel().queue_declare(queue, passive=True).consumer_count)
    except amqp.NotFound:
        return None
