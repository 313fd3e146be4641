"""What the console shows is what happens, and it stays so as things change."""

import re

from browser import ENTER, Browser
from console_case import DEAD, ConsoleCase, mapping
from harness import Gateway, Mosquitto, eventually

MQSC = """
DEFINE QLOCAL(ORDERS)
DEFINE QLOCAL(SMALL) MAXMSGL(1)
DEFINE SUB(ORDERS) TOPICSTR('orders/#') DEST(ORDERS)
"""


class Truth(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())

    def setUp(self):
        self.plant, self.office = (self.enterContext(Mosquitto()) for _ in range(2))
        # Paho on MQTT 3.1.1 gets its own copies back.
        links = {"plant": self.plant.link(), "office": self.office.link() | {"version": "3.1.1", "driver": "paho"}}
        self.gateway = self.enterContext(Gateway({"links": links, "mappings": [
            mapping("stock", "plant", "office", bidirectional=True), mapping("orders", "plant", "bus"),
            mapping("hot", "plant", "office", selector="celsius > 30"), mapping("unheard", "plant", "bus"),
            mapping("eu", "plant", "office", selector="region = 'EU'"),
            mapping("missing", "plant", "bus", to_address="NOWHERE"),
            *(mapping(f"small{n}", "plant", "bus", to_address="SMALL") for n in range(8))]}))
        self.gateway.command("mqsc", stdin=MQSC)
        self.gateway.await_ready()
        super().setUp()

    def tearDown(self):
        super().tearDown()
        self.page.driver.get("about:blank")
        self.page.requests()

    def make_dead_letters(self, count, route=0):
        before = self.gateway.depth(DEAD)
        self.plant.publish(f"small{route}/x", b"large\n" * count, "-l")
        eventually(lambda: self.gateway.depth(DEAD) == before + count, "the dead letters")

    def tile(self, title):
        return self.page.texts(".tile")[self.page.texts(".tile span").index(title)].removeprefix(title)

    def test_explain_says_what_would_really_happen(self):
        self.gateway.command("pause", "stock")
        for topic, outcome in {"missing": "waits", "hot": "skipped", "unheard": "dropped", "stock": "waits",
                               "small0": "dead-lettered", "orders": "delivered"}.items():
            self.go(f"explain?from=plant&topic={topic}/x&property=celsius=40&body=large")
            self.page.find("[aria-label=Outcomes] td", topic)
            self.assertEqual(self.page.texts("[aria-label=Outcomes] .badge"), [outcome], topic)
            self.page.photograph(f"explain-{topic}")

    def test_explain_reads_a_property_as_it_is_typed(self):
        self.go("explain?from=plant&topic=eu/x")
        self.page.find(".badge", "skipped")
        self.page.find("[name=properties]").send_keys("region = 'EU'")
        self.page.click("button", "Explain")
        self.page.find(".badge", "delivered")

    def test_one_order_is_found_among_500_and_the_page_outlasts_a_reload(self):
        page = self.page
        self.plant.publish("orders/x", "".join(f"order A-{n:04}\n" for n in range(500)).encode(), "-l")
        self.go("queues?queue=ORDERS")
        page.find(".total", "500 messages on the queue")
        for number in (2, 3):
            page.click("button", "Next")
            page.find(".pager", f"Page {number}")
        page.driver.refresh()
        page.find(".pager", "Page 3")
        self.assertEqual(page.texts(".message code.muted")[0], "order A-0050")
        page.find("[name=contains]").send_keys("A-0437", ENTER)
        self.await_count(".message", 1)
        page.driver.refresh()
        page.find(".message", "order A-0437")
        self.await_count(".message", 1)

    def test_dead_letters_follow_and_a_purge_takes_only_those_that_it_named(self):
        page = self.page
        self.go("dead-letters")
        page.find("main", "There are no dead letters.")
        self.assertEqual(page.all("button", "Purge"), [])
        self.make_dead_letters(3)
        self.await_count(".message", 3)
        page.click("button", "Purge all")
        page.find("dialog", "Purge 3 dead letters?")
        self.make_dead_letters(2)
        page.click("dialog button", "Purge")
        page.find("#notice", "Purged 3 dead letters.")
        self.await_count(".message", 2)
        self.assertEqual(self.gateway.depth(DEAD), 2)

    def test_a_double_click_on_pause_pauses(self):
        name = "stock:plant>office"
        self.go(f"routes?route={name}")
        self.page.double_click("button", "Pause", lambda: self.page.find("button", "Resume"))
        self.go("links")
        self.page.find("td")
        self.assertEqual([url for url in self.checked_requests() if url.endswith("/resume")], [])
        self.assertTrue(self.gateway.route(name)["paused"])

    def test_echoes_stand_apart_and_delivered_has_one_meaning(self):
        self.plant.publish("stock/x", "".join(f"{n}\n" for n in range(40)).encode(), "-l")
        self.plant.publish("orders/x", b"x\n" * 10, "-l")
        self.go("")
        self.page.find(".tile", "Echoes40")
        eventually(lambda: self.tile("Delivered") == "50by the routes; 50 received", "the counts")
        self.assertEqual(self.tile("Dropped"), "0none")
        self.page.photograph("echoes")
        self.go("routes")
        self.page.find("td")
        self.assertEqual(sum(map(int, self.page.texts("[data-title=Delivered]"))), 50)

    def test_a_topic_finds_the_route_whose_pattern_matches_it(self):
        self.go("topics?contains=stock/a&from=plant")
        self.page.find(".entry", "plant → office")

    def test_a_view_that_was_opened_in_an_outage_recovers(self):
        for place, selector in [("topics", "summary"), ("audit", "td"), ("queues?queue=ORDERS", ".nothing")]:
            self.gateway.kill()
            self.go(place)
            self.page.find(".problem", "unreachable")
            self.gateway.start()
            self.await_count(".problem", 0)
            self.page.find(selector)

    def test_trouble_outlasts_a_reload_of_the_page(self):
        self.make_dead_letters(1)
        self.page.driver.refresh()
        self.page.find(".tile", "1 in trouble")

    def test_a_phone_shows_a_down_links_backlog_and_the_list_that_show_changes(self):
        page = self.page
        page.resize(360, 740)
        self.office.kill()
        self.plant.publish("stock/x", b"x\n" * 40, "-l")
        self.go("")
        self.assertTrue(page.is_on_screen(".troubles b", "40 queued"))
        page.photograph("phone-trouble")
        for route in range(8):
            self.make_dead_letters(3, route)
        self.go("dead-letters")
        self.await_count("tbody tr", 8)
        page.click("button", "Show")
        eventually(lambda: page.is_on_screen("h2", "Those that match"), "the list")
        self.assertTrue(page.is_on_screen(".message"))

    def test_a_rate_is_current_times_name_one_zone_and_a_filter_outlasts_back(self):
        page, name = self.page, "orders:plant>bus"
        self.go(f"routes?route={name}")
        rates = []
        eventually(lambda: self.plant.publish("orders/x", b"x\n" * 20, "-l") or self.gateway.route(name)["rate"] > 19,
                   "a rate")
        eventually(lambda: rates.append(self.gateway.route(name)["rate"]) or rates[-1] == 0, "the end of the flow")
        self.assertLessEqual(len(set(rates)), 3, "the rate falls at once, and does not fade")
        page.find("[data-title=Rate]", "0/s")

        self.go("queues")
        page.find("[name=filter]").send_keys("ORD")
        page.click("td a", "ORDERS")
        page.click(".message summary")
        page.find("dd")
        self.gateway.kill()
        page.find("#alarm", "What you see is from")
        times = re.findall(r"\d+:\d\d:\d\d[.\d]*(.{0,4})", " ".join(page.texts("time, dd, #alarm")))
        self.assertEqual(set(times), {" UTC"})
        page.driver.back()
        self.assertEqual(page.find("[name=filter]").get_attribute("value"), "ORD")
        self.await_count("tbody tr", 1)
