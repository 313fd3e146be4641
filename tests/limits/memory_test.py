"""The memory cap bites, and a backlog does not count against it."""

import http.client
import re

from limit_case import MIB, Denied, RunningCase, capped


class Cap(RunningCase):
    @capped(96)
    def test_a_message_larger_than_the_cap_is_not_taken_and_costs_no_other(self):
        with self.assertRaises((Denied, ConnectionError, http.client.HTTPException)):
            self.put(bytes(100 * MIB))
        self.eventually(lambda: re.search("bad_alloc|out of memory", self.log()))
        self.crash_and_restart()
        self.assertEqual(self.depth(), 0)

    @capped(96)
    def test_a_backlog_of_twice_the_cap_is_kept_and_delivered(self):
        bodies = [f"{number:03}".ljust(MIB, "x").encode() for number in range(192)]
        for body in bodies:
            self.put(body)
        self.crash_and_restart()
        self.assertTrue(self.connect().receiver("Q").bodies(len(bodies)) == bodies, "the bodies differ")
