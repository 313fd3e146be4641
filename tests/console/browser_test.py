"""The console as an operator meets it."""

import http.server
import re
import signal
import threading

from browser import ENTER, ESCAPE, FOREIGN_NAME, TAB, Browser
from console_case import DEAD, OVERLAPS, ConsoleCase, mapping
from harness import Gateway, Mosquitto, eventually

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)<"
MQSC = f"""
DEFINE QLOCAL(AUDIT)
DEFINE QLOCAL(ODD)
DEFINE QLOCAL(LATE)
DEFINE QLOCAL(LOST) MAXMSGL(1)
DEFINE TOPIC(RETAIL) TOPICSTR('retail')
DEFINE SUB(AUDIT) TOPICSTR('retail/#') DEST(AUDIT)
DEFINE SUB(BIG) TOPICSTR('retail/order/+') SELECTOR('total > 1000') DEST(AUDIT)
DEFINE SUB('{MARKUP}') TOPICSTR('odd/{MARKUP}\u202e') DEST(ODD)
""" + "".join(f"DEFINE SUB(T{n}) TOPICSTR('till/{n:03}') DEST(AUDIT)\n" for n in range(120))


class Console(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())
        cls.plant, office, cls.depot = (cls.enterClassContext(Mosquitto()) for _ in range(3))
        links = {"plant": cls.plant.link(), "office": office.link(), "depot": cls.depot.link()}
        cls.gateway = cls.enterClassContext(Gateway({"gateway": "plant-1", "links": links, "mappings": [
            mapping("stock", "plant", "office", bidirectional=True), mapping("parts", "plant", "depot"),
            mapping("temps", "plant", "office", topic="plant/+/temp", selector="unit = 'C'", **{"as": "temps/+"}),
            mapping("retail", "plant", "bus"), mapping("odd", "plant", "bus"),
            mapping("late", "plant", "bus", to_address="LATE"), mapping("lost", "plant", "bus", to_address="LOST")]}))
        cls.gateway.command("mqsc", stdin=MQSC)
        cls.gateway.await_ready()
        cls.plant.publish("retail/order/placed", "".join(f"order {n}\n" for n in range(30)).encode(), "-l")
        cls.plant.publish(f"odd/{MARKUP}\u202e", f"{MARKUP}\x1b[2J\0\u2066\n{'w' * 300}".encode(),
                          "-D", "publish", "user-property", MARKUP, f"{MARKUP}\u200b")
        cls.plant.publish(f"odd/{MARKUP}\u202e", b"\xff\xfeAB")
        eventually(lambda: cls.gateway.depth("ODD") == 2, "the messages")

    def make_dead_letters(self):
        """Three of `late`, which can be retried, and two of `lost`."""
        self.gateway.api("dead-letters/purge", "POST", all="true")
        self.gateway.command("mqsc", stdin="CLEAR QLOCAL(LATE)\nALTER QLOCAL(LATE) MAXMSGL(1)\n")
        self.plant.publish("late/x", b"one\ntwo\nthree\n", "-l")
        self.plant.publish(f"lost/{MARKUP}", f"{MARKUP}\nfive\n".encode(), "-l")
        eventually(lambda: self.gateway.depth(DEAD) == 5, "the dead letters")
        self.gateway.command("mqsc", stdin="ALTER QLOCAL(LATE) MAXMSGL(100)\n")

    def test_the_token_leaves_the_address_and_a_wrong_one_is_named(self):
        page = self.page
        self.assertNotIn(self.gateway.token, page.driver.current_url)
        self.assertEqual(page.driver.get_cookies(), [])
        page.driver.refresh()
        page.find("#gateway", "plant-1")
        self.assertIn(f"{self.gateway.origin}/api/status", self.checked_requests())
        page.click("#logout")
        self.assertEqual(page.run("return sessionStorage.length"), 0)
        page.tab_to("#token")
        page.press("wröng", ENTER)
        page.find("[role=alert]", "The token is wrong")
        page.photograph("login")
        self.assertNotIn("plant", page.texts("body")[0])
        page.tab_to("#token")
        page.press(self.gateway.token, ENTER)
        page.find("#gateway", "plant-1")

    def test_the_overview_shows_rates_and_names_trouble(self):
        page = self.page
        self.go("")
        self.assertCountEqual(page.texts(".domain .name"), ["plant", "office", "depot", "bus"])
        self.depot.kill()
        self.addCleanup(self.gateway.await_ready)
        self.plant.publish("parts/1", b"x\n" * 40, "-l")
        page.find(".domain.bad", "depot")
        page.find(".label.bad", "target down · 40 queued")
        page.find(".troubles", "depot")
        eventually(lambda: self.plant.publish("stock/IBM", b"x\n" * 20, "-l") or any(
            re.match("plant to office: 2 mappings · [1-9]", text) for text in page.texts(".label.good")), "a rate")
        page.find(".chart [aria-label^=Depth] .curve")
        eventually(lambda: f"queued {self.gateway.api('status')['counters']['queued']}" in page.texts(".key"),
                   "the depth")
        self.assertEqual(page.run(OVERLAPS), 0)
        page.photograph("overview")

        light = page.find("body").value_of_css_property("background-color")
        page.click("#theme")
        self.assertNotEqual(page.find("body").value_of_css_property("background-color"), light)
        page.photograph("overview-dark")
        page.click("#theme")

        page.click(".label.bad")
        page.find("tbody tr", "target down")
        self.assertEqual(len(page.all("tbody tr")), 1)
        page.photograph("route")
        page.click("nav a", "Links")
        self.assertIn("down", page.find("tbody tr", "depot").text)
        page.photograph("links")
        self.depot.start()
        self.await_count(".badge.good", 3)

    def test_a_route_is_paused_and_resumed_by_keyboard(self):
        page, name = self.page, "stock:plant>office"
        self.go("")
        page.tab_to("nav a", "Routes")
        page.press(ENTER)
        page.tab_to(f"[aria-label='Pause {name}']")
        page.press(ENTER)
        page.find(".badge", "paused")
        self.assertTrue(self.gateway.route(name)["paused"])
        self.plant.publish("stock/IBM", b"x\n" * 7, "-l")
        page.find(f"tr[data-key='{name}'] [data-title=Depth]", "7")
        page.photograph("routes")
        # The button has kept the focus through those updates.
        page.press(ENTER)
        eventually(lambda: self.gateway.route(name)["depth"] == 0, "the backlog to drain")

    def test_dead_letters_are_filtered_retried_and_purged_by_keyboard(self):
        page = self.page
        self.make_dead_letters()
        self.go("dead-letters")
        self.await_count(".message", 5)
        self.await_count("tbody tr", 2)
        page.tab_to("[name=route]")
        page.press("late", ENTER)
        self.await_count(".message", 3)
        page.tab_to("button", "Purge these")
        page.press(ENTER)
        page.find("dialog", "3 dead letters of late")
        page.photograph("confirmation")
        page.press(ESCAPE)
        self.await_count("dialog", 0)

        page.tab_to(".message summary", "two")
        page.press(ENTER)
        page.tab_to(".message button", "Purge")
        page.photograph("dead-letters")
        page.press(ENTER, TAB, ENTER)
        page.find("#notice", "Purged 1 dead letter.")
        self.await_count(".message", 2)
        page.tab_to("button", "Retry these")
        page.press(ENTER, TAB, ENTER)
        page.find("#notice", "Retried 2 dead letters.")
        self.assertEqual(self.gateway.command("get", "LATE", "--browse"), "one\nthree\n")
        self.assertEqual(self.gateway.depth(DEAD), 2)

        page.click("button", "Clear")
        page.click("button", "Purge all")
        page.click("dialog button", "Purge")
        page.find("main", "There are no dead letters.")
        self.assertEqual(self.gateway.depth(DEAD), 0)

    def test_a_message_stays_open_and_focused_when_its_list_is_loaded_again(self):
        page = self.page
        self.go("queues")
        page.click("td a", "AUDIT")
        page.tab_to(".message summary", "order 1")
        page.press(ENTER)
        page.find(".message[open] pre", "order 1")
        page.run("window.reloaded = false;"
                 "new MutationObserver(() => window.reloaded = true)"
                 ".observe(document.querySelector('.messages'), {childList: true});"
                 "arguments[0].click()", page.find("button", "Refresh"))
        eventually(lambda: page.run("return window.reloaded"), "the list to be loaded again")
        self.assertEqual(page.texts(".message[open] > summary:focus code.muted"), ["order 1"])

    def test_a_queue_is_browsed_page_by_page(self):
        page = self.page
        page.click("nav a", "Queues")
        page.click("td a", "AUDIT")
        self.await_count(".message", 25)
        page.click("button", "Next")
        self.await_count(".message", 5)
        self.assertEqual(page.texts(".message code.muted"), [f"order {n}" for n in range(25, 30)])
        page.find("button[aria-disabled=true]", "Next")
        self.assertEqual(self.gateway.depth("AUDIT"), 30)

    def test_the_topic_tree_opens_level_by_level(self):
        page = self.page
        self.go("topics")
        page.click("summary", "retail")
        page.find(".entry", "RETAIL")
        page.click("summary", "order")
        page.find(".entry", "total > 1000")
        page.click("summary", "#")
        page.find(".entry", "plant → bus")
        page.photograph("topics")
        page.click("summary", "till")
        page.find("summary", "099")
        self.assertEqual(page.all("summary", "119"), [])
        page.click("button", "More levels")
        page.find("summary", "119")

    def test_explain_shows_deliveries_skips_and_mistakes(self):
        page = self.page
        self.go("explain")
        page.tab_to("[name=topic]")
        page.press("plant/7/temp", ENTER)
        self.assertIn("skipped", page.find("tbody tr", "temps").text)
        page.press(TAB, TAB, "unit='C'", TAB, ENTER)
        self.assertIn("temps/7", page.find("tbody tr", "delivered").text)
        page.photograph("explain")
        self.go("explain?from=plant&topic=a&property=oops")
        page.find("[role=alert]", "is not NAME=LITERAL")

    def test_hostile_text_stays_text(self):
        page = self.page

        def assert_inert():
            self.assertEqual(page.all("main img, main script"), [])
            self.assertNotRegex(page.texts("main")[0], "[\0\x1b\u200b\u202e\u2066]")

        self.go("queues?queue=ODD")
        page.click(".message summary", "<img")
        page.click(".message summary", "ff fe")
        page.find("pre", f"{MARKUP}U+001B[2JU+0000U+2066\nwww")
        page.find("pre", "ff fe 41 42")
        page.find("dd", f"odd/{MARKUP}U+202E")
        page.find(".properties dt", MARKUP)
        page.find(".properties dd", f"{MARKUP}U+200B")
        page.photograph("queue")
        assert_inert()
        page.driver.execute_cdp_cmd("Browser.setDownloadBehavior",
                                    {"behavior": "allow", "downloadPath": str(self.gateway.folder)})
        page.click(".message:last-child button", "Save the body")
        eventually(lambda: [one.read_bytes() for one in self.gateway.folder.glob("*.bin")] == [b"\xff\xfeAB"],
                   "the file")
        self.make_dead_letters()
        for place, selector in [("topics?contains=onerror", ".entry"), ("dead-letters", ".message"),
                                ("find?contains=onerror", ".way"),
                                (f"routes?link={MARKUP}", "code"),
                                (f"explain?from=plant&topic=odd/{MARKUP}\u202e", "td")]:
            self.go(place)
            page.find(selector, MARKUP)
            assert_inert()

    def test_no_view_scrolls_sideways_on_a_phone(self):
        self.make_dead_letters()
        self.page.resize(360, 1100)
        for place, selector in [("", ".domain"), ("links", "td"), ("routes", "td"), ("queues", "td"),
                                ("topics?contains=onerror", ".entry"), ("queues?queue=ODD", ".message summary"),
                                ("dead-letters", ".message summary"), ("explain?from=plant&topic=stock/a", "td"),
                                ("find?contains=onerror", ".message summary"), ("audit", "td"),
                                ("routes?route=parts:plant>depot", "td")]:
            with self.subTest(place):
                self.go(place)
                self.page.find(selector)
                if "summary" in selector:
                    self.page.click(selector)
                    self.page.find("pre")
                self.page.photograph(f"phone-{place.split('?')[0]}")
                self.assert_fits()

    def test_the_diagram_follows_a_reload_and_a_refused_one_is_named(self):
        page, gateway = self.page, self.gateway
        self.go("")
        gateway.file.write_text("mappings: oops")
        gateway.process.send_signal(signal.SIGHUP)
        page.find(".troubles", "reload refused")
        gateway.config["mappings"].append(mapping("extra", "office", "bus"))
        gateway.write_config()
        gateway.command("reload")
        page.find(".label", "office to bus: extra")
        self.assertEqual(page.all(".troubles", "reload refused"), [])

    def test_an_outage_is_announced_and_outlived(self):
        self.go("links")
        self.gateway.kill()
        self.page.find("#alarm", "The gateway is unreachable. What you see is from")
        self.page.photograph("outage")
        self.gateway.start()
        self.gateway.await_ready()
        self.await_count("#alarm p", 0)

    def test_the_diagram_stays_readable_with_30_links_and_2000_mappings(self):
        page = self.page
        broker = self.enterContext(Mosquitto(30))
        names = ["hub", *(f"site-{n}" for n in range(1, 30))]
        links = {name: broker.link(index) | {"driver": "pipelined"} for index, name in enumerate(names)}
        ends = [("hub", name)[::1 if index % 2 else -1] for index, name in enumerate(names[1:26])]
        ends += [(f"site-{n}", f"site-{n + 25}") for n in range(1, 5)]
        ends += [("hub", "site-5"), ("site-6", "hub"), ("site-7", "site-8")]
        mappings = [mapping(f"m{n}", *ends[n % len(ends)]) for n in range(2000)]
        large = self.enterContext(Gateway({"gateway": "plant-1", "links": links, "mappings": mappings}))
        self.origins.append(large.origin)
        large.await_ready()
        page.driver.get(large.command("console").strip())
        for width in [360, 1280]:
            page.resize(width, 1500)
            self.go("")
            self.await_count(".domain", 30)
            page.photograph(f"large-{width}")
            self.assertEqual(len(page.all(".line")), len(ends))
            self.assertEqual(page.run(OVERLAPS), 0)
            self.assert_fits()
        self.assertEqual(len(page.all(".label")), len(ends))
        page.click(".domain", "site-26")
        self.await_count(".domain", 2)
        page.photograph("two-domains")
        self.go("routes")
        page.find(".pager", "1–50 of 2,000")
        page.find("[name=filter]").send_keys("m1999")
        self.await_count("tbody tr", 1)
        page.driver.get("about:blank")

    def test_other_sites_get_nothing(self):
        class Blank(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()

            def log_message(self, *words):
                pass

        site = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Blank))
        threading.Thread(target=site.serve_forever, args=[0.05]).start()
        self.addCleanup(site.shutdown)
        page, ours = self.page, self.gateway.origin
        self.origins += [f"http://{FOREIGN_NAME}:{port}" for port in (site.server_port, self.gateway.port)]
        page.driver.get(self.origins[1])
        outcomes = page.driver.execute_async_script("""
            const [origin, headers, done] = arguments;
            const put = fetch(`${origin}/api/queues/ODD/messages`, {method: 'POST', headers, body: 'x'});
            const read = fetch(`${origin}/metrics`, {mode: 'no-cors'});
            Promise.allSettled([put, read]).then((all) => done(all.map((one) => one.status)));""",
                                                    ours, self.gateway.bearer)
        self.assertEqual(outcomes, ["rejected", "rejected"])
        self.assertEqual(self.gateway.depth("ODD"), 2)
        page.complaints()
        page.run("location = arguments[0]", ours)
        page.find(".brand", "topicbridge")
        page.driver.get(self.origins[2])
        page.find("body", "admin.hosts")
        page.complaints()
