"""An AMQP server that injects the fault which an address names, until the file MENDED exists.

Usage: faulty_amqp.py PORT MENDED

It prints "took ADDRESS BODY" for each message that it accepts, and keeps nothing.

| Address | Fault |
|---|---|
| reject, reject=CONDITION | Each message is rejected |
| end=CONDITION | The attach ends the session |
| unsettled | The message "1" is never settled |
| no-attach, no-detach | That frame is never answered |
| bare, a-queue | The answer to the attach names no kind of node; or a queue |
| lasts-SECONDS | The answer to the attach keeps the source for that long |
| presettled | The answer to the attach says that deliveries are sent settled |
| locks | It has 30 messages, whose locks expire as Azure Service Bus's manual describes. See Locks |
| mixed-up/# | It has messages whose `to` is not their topic |

It prints "credit ADDRESS" when a receiver has credit.
"""

import os
import sys
import time

from amqp_reactor import serve
from proton import Condition, Delivery, Handler, Link, Message, Terminus, symbol


def address_of(link):
    return (link.remote_source if link.is_sender else link.remote_target).address


def fault_at(link):
    fault, _, condition = address_of(link).partition("=")
    return (None, None) if os.path.exists(sys.argv[2]) else (fault, condition and Condition(condition, "injected"))


def grant_less(link, fault):
    far = link.source if link.is_sender else link.target
    if fault in ("bare", "a-queue"):
        far.capabilities.clear()
        link.source.distribution_mode = Terminus.DIST_MODE_UNSPECIFIED
    if fault == "a-queue":
        far.capabilities.put_object(symbol("queue"))
    if fault == "presettled":
        link.snd_settle_mode = Link.SND_SETTLED
    if fault and fault.startswith("lasts-"):
        far.durability = Terminus.NONDURABLE
        far.expiry_policy = Terminus.EXPIRE_WITH_LINK
        far.timeout = int(fault.removeprefix("lasts-"))


MIXED_UP = [Message(body="url", address="amqp://app:passw0rd@mq.example.com:5672"),
            Message(body="elsewhere", address="another/topic"),
            Message(body="none"),
            Message(body="path", address="amqp://mq.example.com:5672/mixed-up/path"),
            Message(body="property", address="amqp://mq.example.com:5672",
                    properties={"MQTopicString": "mixed-up/property"})]


class Locks:
    """A message that is not settled within a second is delivered again, and after ten deliveries dead-lettered.

    It prints "sent BODY", "dead BODY", and "drained" when the receiver has taken its credit back. It then has one more
    message, "late".
    """

    def __init__(self):
        self.link = None
        self.deliveries = {str(number): 0 for number in range(30)}
        self.locked = {}  # By tag: the body, and when its lock expires.

    def on_timer_task(self, event):
        event.container.schedule(0.05, self)
        self.locked = {tag: lock for tag, lock in self.locked.items() if lock[1] > time.monotonic()}
        taken = {body for body, _ in self.locked.values()}
        for body in [body for body in self.deliveries if body not in taken]:
            if self.deliveries[body] == 10:
                print("dead", body, flush=True)
                del self.deliveries[body]
            elif self.link and self.link.credit > 0:
                self.deliveries[body] += 1
                self.locked[self.link.send(Message(body=body, durable=True)).tag] = (body, time.monotonic() + 1)
                print("sent", body, flush=True)
        if self.link and self.link.drain_mode and self.link.drained():
            print("drained", flush=True)
            self.deliveries.setdefault("late", 0)

    def settle(self, delivery):
        if delivery.tag in self.locked:
            del self.deliveries[self.locked.pop(delivery.tag)[0]]
        delivery.settle()


class Faulty(Handler):
    locks = Locks()

    def on_reactor_init(self, event):
        event.container.listen(f"127.0.0.1:{sys.argv[1]}")
        event.container.schedule(0, self.locks)

    def on_connection_bound(self, event):
        event.transport.sasl().allowed_mechs("ANONYMOUS")

    def on_connection_remote_open(self, event):
        event.context.open()

    on_session_remote_open = on_connection_remote_open

    def on_connection_remote_close(self, event):
        event.connection.close()

    def on_link_remote_open(self, event):
        link = event.link
        fault, condition = fault_at(link)
        if fault == "end":
            link.session.condition = condition
            link.session.close()
        elif fault != "no-attach":
            link.source.copy(link.remote_source)
            link.target.copy(link.remote_target)
            grant_less(link, fault)
            link.open()
            if link.is_receiver:
                link.flow(1000)
            elif fault == "locks":
                self.locks.link = link

    def on_link_flow(self, event):
        link = event.link
        if link.is_receiver or link.credit <= 0:
            return
        print("credit", address_of(link), flush=True)
        while address_of(link) == "mixed-up/#" and MIXED_UP:
            link.send(MIXED_UP.pop(0))

    def on_link_remote_detach(self, event):
        if fault_at(event.link)[0] != "no-detach":
            event.link.detach()

    def on_link_remote_close(self, event):
        if fault_at(event.link)[0] != "no-detach":
            event.link.close()

    def on_delivery(self, event):
        delivery, link = event.delivery, event.link
        if link == self.locks.link:
            self.locks.settle(delivery)
        if link.is_sender or not delivery.readable or delivery.partial:
            return
        message = Message()
        message.decode(link.recv(delivery.pending))
        link.advance()
        link.flow(1)
        body = message.body if isinstance(message.body, str) else bytes(message.body).decode()
        fault, condition = fault_at(link)
        if fault == "unsettled" and body == "1":
            return
        if fault != "reject":
            print("took", address_of(link), body, flush=True)
        elif condition:
            delivery.local.condition = condition
        delivery.update(Delivery.REJECTED if fault == "reject" else Delivery.ACCEPTED)
        delivery.settle()


if __name__ == "__main__":
    serve(Faulty())
