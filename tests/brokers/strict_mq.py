"""An AMQP server that refuses whatever the published rules of IBM MQ's AMQP channel refuse.

It is no model of a queue manager beyond those rules, and keeps everything in memory. Usage: strict_mq.py PORT

It prints a line for each refusal, each message taken and each change to a subscription. To inject faults, a message
whose body is "reject" is rejected, and one to the topic "released" is released.
"""

import re
import sys
from collections import deque

from amqp_reactor import serve
from proton import Condition, Data, Delivery, Message, Terminus, symbol
from proton.handlers import MessagingHandler

LOGIN = "ANONYMOUS"
MAX_NAME_BYTES = 10237
NO_EXPIRY = (2**32 - 1) / 1000


def say(*words):
    print(*words, flush=True)


def matches(pattern, topic):
    if not pattern:
        return not topic
    if pattern[0] == "#":
        return any(matches(pattern[1:], topic[at:]) for at in range(len(topic) + 1))
    return bool(topic) and pattern[0] in ("+", topic[0]) and matches(pattern[1:], topic[1:])


def is_queue(terminus):
    terminus.capabilities.rewind()
    if not terminus.capabilities.next():
        return False
    value = terminus.capabilities.get_object()
    return symbol("queue") in getattr(value, "elements", [value])


def fault_in(raw, message):
    """Looks at the encoded ids, since the library hides their types."""
    if message.annotations:
        return "message annotations"
    while raw:
        section = Data()
        raw = raw[section.decode(raw):]
        section.rewind()
        section.next()
        section.enter()
        section.next()
        if section.get_ulong() != 0x73:
            continue
        section.next()
        section.enter()
        for index in range(6):
            if section.next() in (Data.UUID, Data.ULONG) and index in (0, 5):
                return "a uuid or ulong id"
    if len((message.reply_to or "").encode()) > 48:
        return "a reply-to of over 48 bytes"
    if not all(name.isidentifier() for name in message.properties or {}):
        return "a property name that is no identifier"
    return None if message.address else "no to field"


class Backlog:
    """A queue, or the messages of a subscription."""

    def __init__(self):
        self.waiting = deque()
        self.unsettled = {}
        self.link = None
        self.lasts = True

    def dispatch(self):
        while self.link and self.link.credit and self.waiting:
            message = self.waiting.popleft()
            self.unsettled[self.link.send(message).tag] = message
        if self.link and not self.waiting and self.link.drain_mode:
            self.link.drained()

    def leave(self):
        self.waiting.extendleft(reversed(self.unsettled.values()))
        self.unsettled = {}
        self.link = None


class Channel(MessagingHandler):
    def __init__(self, port):
        super().__init__(prefetch=200, auto_accept=False)
        self.port = port
        self.clients = {}
        self.subscriptions = {}  # By client id and topic.
        self.queues = {"LEGACY.Q": Backlog()}

    def on_start(self, event):
        event.container.listen(f"127.0.0.1:{self.port}")
        say("listening")

    def on_connection_bound(self, event):
        event.transport.sasl().allowed_mechs(LOGIN)

    @staticmethod
    def refuse(endpoint, why, name="amqp:not-allowed"):
        say("refused:", why)
        endpoint.condition = Condition(name, why)
        endpoint.close()

    def on_connection_local_open(self, event):
        """The library opens an endpoint even after it has been refused."""
        if event.context.condition:
            event.context.close()

    on_link_local_open = on_connection_local_open

    def on_connection_opening(self, event):
        client = event.connection.remote_container
        if not re.fullmatch(r"[A-Za-z0-9%/._]{1,256}", client):
            self.refuse(event.connection, f"the client id {client}")
            return
        if client in self.clients:
            self.refuse(self.clients[client], f"{client} is taken over", "amqp:link:stolen")
            self.forget(self.clients[client])
        self.clients[client] = event.connection

    def on_session_opening(self, event):
        if event.connection.session_head(0) != event.session:
            self.refuse(event.connection, "a second session")

    def on_link_opening(self, event):
        link = event.link
        far = link.remote_source if link.is_sender else link.remote_target
        client = event.connection.remote_container
        if is_queue(far):
            if far.address not in self.queues:
                self.refuse(link, f"2085: no queue {far.address}", "amqp:not-found")
                return
        elif {link.remote_source.address, link.remote_target.address} != {link.name}:
            self.refuse(link, f"the link {link.name} and its addresses differ")
            return
        elif len((client + link.name).encode()) > MAX_NAME_BYTES:
            self.refuse(link, "the topic is too long")
            return
        elif link.is_sender and not link.name.startswith("private:"):
            self.refuse(link, f"the subscription {link.name} is neither private nor shared")
            return
        if link.is_sender and far.filter.get_object():
            self.refuse(link, "a selector or no-local")
            return
        link.source.copy(link.remote_source)
        link.target.copy(link.remote_target)
        if link.is_sender:
            link.backlog = self.queues[far.address] if is_queue(far) else self.subscribe(client, link)
            link.backlog.link = link

    def subscribe(self, client, link):
        key = (client, link.name.removeprefix("private:"))
        if key not in self.subscriptions:
            say("subscribed:", key[1])
        backlog = self.subscriptions.setdefault(key, Backlog())
        source = link.remote_source
        backlog.lasts = source.expiry_policy == Terminus.EXPIRE_WITH_LINK and source.timeout > 0
        return backlog

    def release(self, backlog):
        backlog.leave()
        for key, subscription in list(self.subscriptions.items()):
            if subscription is backlog and not backlog.lasts:
                say("unsubscribed:", key[1])
                del self.subscriptions[key]

    def forget(self, connection):
        for backlog in [*self.subscriptions.values(), *self.queues.values()]:
            if backlog.link and backlog.link.connection == connection:
                self.release(backlog)
        if self.clients.get(connection.remote_container) == connection:
            del self.clients[connection.remote_container]

    def on_link_closing(self, event):
        if hasattr(event.link, "backlog"):
            self.release(event.link.backlog)

    def on_link_remote_detach(self, event):
        self.on_link_closing(event)
        event.link.detach()

    def on_connection_closing(self, event):
        self.forget(event.connection)

    def on_disconnected(self, event):
        self.forget(event.connection)

    def on_sendable(self, event):
        event.link.backlog.dispatch()

    def on_settled(self, event):
        if event.delivery.remote_state != Delivery.ACCEPTED:
            self.refuse(event.connection, "an outcome other than accepted")
        elif hasattr(event.link, "backlog"):
            event.link.backlog.unsettled.pop(event.delivery.tag, None)

    def on_delivery(self, event):
        """Runs before the library's own handler, which would decode the message and drop its bytes."""
        delivery, link = event.delivery, event.link
        if not link.is_receiver or not delivery.readable or delivery.partial:
            return
        raw = link.recv(delivery.pending)
        link.advance()
        message = Message()
        message.decode(raw)
        body = bytes(message.body) if isinstance(message.body, (bytes, memoryview)) else str(message.body).encode()
        fault = fault_in(raw, message)
        if fault:
            say("refused:", fault)
        if fault or body == b"reject":
            delivery.local.condition = Condition("amqp:not-allowed", fault or "asked for")
            self.reject(delivery)
        elif link.name == "released":
            self.settle(delivery, Delivery.RELEASED)
        else:
            self.route(link, message)
            self.accept(delivery)

    def route(self, link, message):
        say("took:", message.address, message.id, message.correlation_id)
        message.ttl = message.ttl or NO_EXPIRY
        if is_queue(link.remote_target):
            backlogs = [self.queues[link.remote_target.address]]
        else:
            levels = link.name.split("/")
            backlogs = [one for key, one in self.subscriptions.items() if matches(key[1].split("/"), levels)]
        for backlog in backlogs:
            backlog.waiting.append(message)
            backlog.dispatch()


if __name__ == "__main__":
    serve(Channel(int(sys.argv[1])))
