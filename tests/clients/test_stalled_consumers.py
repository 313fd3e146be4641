"""A consumer that stops reading holds up nobody else."""

from gateway_case import MIB, GatewayCase


def numbered(number, size):
    return number.to_bytes(4, "big") * (size // 4)


class StalledConsumers(GatewayCase):
    def stall(self, address, credit=100_000):
        """A receiver whose socket is not read until it is next called."""
        receiver = self.connect().receiver(address)
        receiver.link.flow(credit)
        receiver.client.sync()
        return receiver

    def assert_gets(self, receiver, bodies):
        self.assertTrue(receiver.bodies(len(bodies)) == bodies, "the bodies differ")

    def test_another_subscriber_gets_everything_and_so_does_it_in_the_end(self):
        self.start(anonymous=True)
        stalled, lively = self.stall("news"), self.connect().receiver("news")
        bodies = [numbered(number, MIB // 16) for number in range(640)]
        self.connect().sender("news").send(*bodies)
        self.assert_gets(lively, bodies)
        self.assert_gets(stalled, bodies)

    def test_on_a_queue_it_holds_little_whatever_its_credit(self):
        self.start(anonymous=True)
        stalled = self.stall("Q")
        client = self.connect()
        bodies = [numbered(number, MIB // 16) for number in range(640)]
        client.sender("Q").send(*bodies)
        lively = client.receiver("Q")
        # The sockets' own buffers take some MiB.
        got = lively.bodies(len(bodies) // 2)
        stalled.client.drop()
        got += lively.bodies(len(bodies) - len(got))
        self.assertTrue(sorted(got) == bodies, "the bodies differ")

    def test_a_non_durable_subscriber_is_closed_at_a_quarter_of_the_store(self):
        self.start(anonymous=True, top={"max_store": "128MiB"})
        stalled = self.stall("news", credit=0)
        client = self.connect()
        sender, lively = client.sender("news"), client.receiver("news")

        def publish(count):
            for number in range(count):
                sender.send(numbered(number, MIB))
                self.assert_gets(lively, [numbered(number, MIB)])
        publish(31)
        self.assert_gets(stalled, [numbered(0, MIB)])
        publish(4)
        with self.refused("amqp:resource-limit-exceeded", "2053.*behind"):
            stalled.await_end()
        publish(1)

    def test_a_temporary_queue_rejects_at_a_quarter_of_the_store(self):
        self.start(anonymous=True, top={"max_store": "32MiB"})
        stalled = self.stall(None, credit=0)
        sender = self.connect().sender(stalled.address)
        bodies = [numbered(number, MIB) for number in range(7)]
        sender.send(*bodies)
        with self.refused("amqp:resource-limit-exceeded", "2053"):
            sender.send(bytes(MIB), bytes(MIB))
        self.assert_gets(stalled, bodies)
