"""Durable subscriptions, and the container ids that scope them."""

from amqp_client import Refused
from gateway_case import OpenGatewayCase


class DurableSubscriptions(OpenGatewayCase):
    def subscribe(self, container="app", topic="news/#", **options):
        return self.connect(container=container).receiver(topic, "topic", subscription="mine", **options)

    def leave(self, receiver):
        receiver.detach()
        receiver.client.close()

    def publish(self, body, topic="news/uk", **fields):
        self.client.sender(topic).send(body, **fields)

    def test_a_detach_keeps_it(self):
        self.leave(self.subscribe())
        self.publish("while away")
        self.assertEqual(self.subscriptions(), ["JMS:app:mine"])
        self.assertEqual(self.subscribe().drain(), ["while away"])

    def test_a_close_removes_it_with_its_messages(self):
        receiver = self.subscribe()
        self.publish("unread")
        receiver.close()
        receiver.client.close()
        self.assertEqual(self.subscriptions(), [])
        self.assertEqual(self.subscribe().drain(), [])

    def test_a_crash_keeps_it_and_what_was_unsettled(self):
        receiver = self.subscribe()
        self.publish("unsettled")
        receiver.receive()
        self.crash_and_restart()
        self.assertEqual(self.subscribe().drain(), ["unsettled"])

    def test_a_null_source_resumes_it_with_its_topic_and_selector(self):
        self.leave(self.subscribe(selector="wanted"))
        self.publish("while away", properties={"wanted": True})
        receiver = self.connect(container="app").resume("mine")
        self.publish("unwanted", properties={"wanted": False})
        self.assertEqual(receiver.address, "news/#")
        self.assertEqual(receiver.drain(), ["while away"])
        receiver.close()
        self.assertEqual(self.subscriptions(), [])

    def test_a_null_source_finds_nothing_of_another_container(self):
        self.leave(self.subscribe())
        with self.refused("amqp:not-found"):
            self.connect(container="other").resume("mine")
        self.assertEqual(self.subscriptions(), ["JMS:app:mine"])

    def test_another_topic_starts_it_afresh(self):
        self.leave(self.subscribe())
        self.publish("old backlog")
        receiver = self.subscribe(topic="sport")
        self.publish("old topic")
        self.publish("new topic", "sport")
        self.assertEqual(receiver.drain(), ["new topic"])

    def test_it_has_one_receiver_at_a_time(self):
        first = self.subscribe()
        with self.assertRaisesRegex(Refused, "2429"):
            self.subscribe()
        self.publish("for the first")
        self.assertEqual(first.drain(), ["for the first"])


class ContainerIds(OpenGatewayCase):
    def test_an_id_is_exclusive_if_either_connection_asks(self):
        for first_asks in (True, False):
            container = f"first asks: {first_asks}"
            first = self.connect(container=container, sole=first_asks)
            with self.refused("amqp:invalid-field"):
                self.connect(container=container, sole=not first_asks)
            self.assert_served(first)
            first.close()
            self.assert_served(self.connect(container=container, sole=True))

    def test_an_id_is_shared_if_neither_asks(self):
        for client in [self.connect(container="app") for _ in range(2)]:
            self.assert_served(client)
