"""The limits of the bus's listener that tests/clients does not try at their very edge."""

import contextlib
import socket

from proton import Described, symbol, uint, ulong

from amqp_client import Refused, frame
from harness import TIMEOUT, eventually
from limit_case import MIB, Denied, Limit, RunningCase, capped, slow, trying
from test_illegal_frames import DISPOSITION, OPEN
from test_limits import message_of_size

FLOW, CLOSE = 0x13, 0x18


def send_frame(client, data):
    client.send_raw(data)
    client.sync()


def values_of_a_frame(case, count):
    """A flow for the session alone: a list of 11 fields, the last a map of one key and one list."""
    fields = [uint(0), uint(100), uint(0), uint(100), *[None] * 6, {symbol("k"): [None] * (count - 14)}]
    send_frame(case.connect(), frame(FLOW, fields))


def values_of_a_disposition(case, count):
    send_frame(case.connect(), frame(DISPOSITION, [True, uint(0), None, False, None] + [None] * (count - 6)))


def disposition_of_a_range(case, size):
    def of(padding):
        return frame(DISPOSITION, [True, uint(0), uint(1), False, Described(ulong(0x34), [bytes(padding)])])
    send_frame(case.connect(), next(of(padding) for padding in range(size) if len(of(padding)) == 8 + size))


def idle_timeout(case, milliseconds):
    with socket.create_connection(("127.0.0.1", case.ports["amqp"]), TIMEOUT) as raw:
        raw.sendall(b"AMQP\0\1\0\0" + frame(OPEN, ["eager", None, None, None, uint(milliseconds)]) + frame(CLOSE, []))
        answer = raw.makefile("rb").read()
    if b"amqp:" in answer:
        raise Denied(answer)


def body(case, size):
    case.connect().sender("Q").send(bytes(size))


def copies_of_a_transaction(case, count):
    if count == 1_000_000:
        case.define("ALTER QLOCAL(Q) MAXDEPTH(9999999)", "DEFINE SUB(ONE) TOPICSTR('one') DEST(Q)",
                    *(f"DEFINE SUB(S{n}) TOPICSTR('many') DEST(Q)" for n in range(1000)))
    client = case.connect()
    transaction = client.transaction()
    for topic, messages in zip(("many", "one"), divmod(count, 1000)):
        client.sender(topic, "topic").send(*["x"] * messages, transaction=transaction)
    transaction.commit()
    case.assertEqual(case.depth(), count)


@trying(
    Limit("values of a frame", 500, "500 values", values_of_a_frame),
    Limit("values of a disposition", 64, "64 values", values_of_a_disposition),
    Limit("disposition of a range", 256, "256 bytes", disposition_of_a_range),
    Limit("least idle timeout", 100, "100 ms", idle_timeout, step=-1),
    Limit("body", 100 * MIB, "100 MiB", body, cap=512, is_slow=True),
    Limit("copies of a transaction", 1_000_000, "1000000 copies", copies_of_a_transaction, cap=512, is_slow=True),
)
class Sizes(RunningCase):
    pass


class Load(RunningCase):
    def test_clients_that_are_logging_in(self):
        def arrive():
            raw = socket.create_connection(("127.0.0.1", self.ports["amqp"]), TIMEOUT)
            self.addCleanup(raw.close)
            raw.sendall(b"AMQP\3\1\0\0")
            self.assertTrue(raw.recv(4096))
            return raw
        oldest, *_ = [arrive() for _ in range(2000)]
        self.assertNotIn("to make room", self.gateway.log())
        self.assert_served(self.connect())
        eventually(lambda: "to make room, since 2000 connections are logging in" in self.gateway.log())
        with contextlib.suppress(ConnectionError):
            while oldest.recv(4096):
                pass

    @slow
    def test_unacknowledged_messages_of_a_connection(self):
        self.define("ALTER QLOCAL(Q) MAXDEPTH(999999)")
        self.gateway.command("put", "Q", stdin="x\n" * 100_001)
        client = self.connect()
        receivers = [client.receiver("Q") for _ in range(6)]
        for receiver in receivers:
            receiver.link.flow(19_000)

        def held():
            return sum(receiver.link.queued for receiver in receivers)
        client.wait(lambda: held() >= 100_000)
        client.sync()
        self.assertEqual((held(), len(self.browse())), (100_000, 1))
        receivers[0].take()
        client.wait(lambda: held() == 100_000)

    def hold(self, client, mebibytes):
        """Leaves that much in open transactions, and gives them."""
        sender, transactions = client.sender("Q"), [client.transaction() for _ in range(3)]
        for number in range(mebibytes):
            sender.finish(sender.start(message_of_size(MIB), transactions[number % 3]))
        return transactions

    def assert_full(self, client, transactions, words, depth):
        with self.denied(words):
            client.sender("Q").send(bytes(2 * MIB))
        for transaction in transactions:
            transaction.commit()
        client.sender("Q").send(bytes(2 * MIB))
        self.assertEqual(self.depth(), depth + 1)

    @slow
    @capped(768)
    def test_open_transactions_of_a_connection(self):
        client = self.connect()
        self.assert_full(client, self.hold(client, 255), "256 MiB", 255)

    @slow
    @capped(1536)
    def test_open_transactions_in_all(self):
        transactions = [one for size in (205, 205, 205, 205, 203) for one in self.hold(self.connect(), size)]
        self.assert_full(self.connect(), transactions, "1 GiB", 1023)

    @slow
    def test_a_temporary_queue(self):
        client = self.connect()
        receiver = client.receiver(None, "temporary-queue")
        sender = client.sender(receiver.address)
        for _ in range(1023):
            sender.send(bytes(MIB))
        with self.assertRaisesRegex(Refused, "2053"):
            sender.send(bytes(MIB), bytes(MIB))
        self.assertEqual(len(receiver.take().body), MIB)
