"""Frames that no client library sends cost only their own connection."""

from proton import Described, symbol, ubyte, uint, ulong, ushort

from amqp_client import frame
from test_limits import BEGIN, TRANSFER, LimitCase

OPEN, ATTACH, DISPOSITION, END = 0x10, 0x12, 0x15, 0x17


class IllegalFrames(LimitCase):
    def setUp(self):
        self.start_with_bystander()
        self.client = self.connect()

    def assert_closed_by(self, data, cause):
        self.client.send_raw(data)
        with self.refused("amqp:not-allowed", cause):
            self.client.await_end()

    def hold_two(self):
        self.bystander.sender("Q").send("one", "two")
        receiver = self.client.receiver("Q")
        receiver.receive()
        receiver.receive()

    def test_an_answer_to_a_begin_that_was_never_sent(self):
        begin = frame(BEGIN, [ushort(0), uint(0), uint(100), uint(100)], channel=1)
        self.assert_closed_by(begin + frame(END, [], channel=1), "has not begun")

    def test_a_transfer_on_a_consumers_link(self):
        self.hold_two()
        self.assert_closed_by(frame(TRANSFER, [uint(0), uint(0), b"", uint(0), True], b"x"), "on which it receives")
        self.assertEqual(self.bystander.receiver("Q").bodies(2), ["one", "two"])

    def test_a_handle_serves_a_producer_after_a_consumer(self):
        self.client.receiver("Q").close()
        self.client.sender("Q").send("taken")

    def test_an_attach_of_too_many_values(self):
        target = Described(ulong(0x29), ["Q"])
        fields = ["fat", uint(0), False, ubyte(0), ubyte(0), None, target, None, False, uint(0), None, None, None]
        self.assert_closed_by(frame(ATTACH, fields + [{symbol("k"): [None] * 500}]), "500 values")

    def test_an_outcome_of_too_many_values(self):
        self.hold_two()
        state = Described(ulong(0x34), [b"1"] + [None] * 64)
        self.assert_closed_by(frame(DISPOSITION, [True, uint(0), None, False, state]), "64 values")

    def test_a_large_outcome_for_a_range(self):
        self.hold_two()
        state = Described(ulong(0x34), [bytes(256)])
        self.assert_closed_by(frame(DISPOSITION, [True, uint(0), uint(1), False, state]), "256 bytes")

    def test_an_idle_timeout_that_would_keep_the_gateway_busy(self):
        answer = self.await_hang_up_after(b"AMQP\0\1\0\0" + frame(OPEN, ["eager", None, None, None, uint(1)]))
        self.assertIn(b"at least 100 ms", answer)
