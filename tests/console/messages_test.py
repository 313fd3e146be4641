"""Finding and replaying messages in the console, and what each role is shown."""

from browser import ENTER, TAB, Browser
from console_case import DEAD, ConsoleCase, mapping
from harness import Gateway, Mosquitto, Subscriber, eventually

ROUTE = "orders:shop>erp"
PASSWORD = "pässword"


class Messages(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())
        cls.shop, cls.erp = (cls.enterClassContext(Mosquitto()) for _ in range(2))
        cls.gateway = cls.enterClassContext(Gateway({
            "gateway": "shop-1", "links": {"shop": cls.shop.link(), "erp": cls.erp.link()},
            "mappings": [mapping("orders", "shop", "erp", keep="24h"), mapping("held", "shop", "erp"),
                         mapping("small", "shop", "bus", topic="orders/#", to_address="SMALL", keep="24h")]}))
        cls.gateway.command("mqsc", stdin="DEFINE QLOCAL(SMALL) MAXMSGL(10)\n")
        for name, role in {"vera": "viewer", "otto": "operator", "app": "none"}.items():
            cls.gateway.command("user", "add", name, "--role", role, stdin=f"{PASSWORD}\n")
        cls.gateway.await_ready()
        cls.shop.publish("orders/new", b"x\n" * 120, "-l")
        cls.shop.publish("orders/new", b'{"total":1200}', "-D", "publish", "correlation-data", "A-0437")
        eventually(lambda: len(cls.gateway.lines("find", "--route", "orders", "--outcome", "delivered")) == 121
                   and cls.gateway.depth(DEAD) == 1, "the history")
        cls.gateway.kill()
        cls.gateway.start()
        cls.gateway.await_ready()

    def log_in(self, name, password=PASSWORD):
        if self.page.all("nav a"):
            self.page.click("#logout")
        for field, text in {"#user": name, "#password": password + ENTER}.items():
            self.page.find(field).clear()
            self.page.find(field).send_keys(text)

    def buttons_at(self, place, selector):
        self.go(place)
        self.page.find(selector)
        return set(self.page.texts("main button"))

    def test_an_order_is_found_after_sigkill_and_ten_minutes_are_replayed(self):
        page = self.page
        self.log_in("otto")
        page.find("#who", "otto · operator")
        page.click("nav a", "Find")
        page.find("[name=correlation_id]").send_keys("A-0437", ENTER)
        page.find("[role=status]", "2 copies found.")
        self.assertCountEqual(page.texts(".way .badge"), ["received", "dead-lettered", "delivered"])
        page.find(".way li", "from shop at orders/new")
        page.click(".message summary")
        page.find("pre", '{"total":1200}')
        page.photograph("find")

        erp = self.enterContext(Subscriber(self.erp, "orders/#"))
        page.click(".way a", ROUTE)
        page.click("button", "Replay…")
        page.find("dialog", f"Replay 121 messages on {ROUTE}?")
        page.photograph("replay")
        page.press(TAB, ENTER)
        page.find("#notice", "Queued 121 messages")
        eventually(lambda: len(erp.bodies()) == 121 and self.gateway.backlog() == 0, "the replay")
        self.assertEqual((self.gateway.depth("SMALL"), self.gateway.depth(DEAD)), (120, 1))
        page.driver.back()
        page.find(".way .badge", "replayed")
        page.click("nav a", "Audit")
        self.assertIn("otto", page.find("tbody tr", "121 messages queued").text)
        page.photograph("audit")

    def test_a_long_list_is_continued_and_a_mistake_is_named(self):
        page = self.page
        self.go("find?route=small")
        page.find("[role=status]", "100 copies found so far.")
        page.click("button", "Search on")
        page.find("[role=status]", "121 copies found.")
        self.go("find?since=yesterday")
        page.find(".problem", "write how long ago")
        self.go("find?correlation_id=B-1")
        page.find(".nothing", "No copy is found.")
        page.find("p", "1 route without keep")

    def test_a_search_is_stopped(self):
        page = self.page
        self.go("find?route=small")
        page.find("button", "Search on")
        page.run("""const press = (text) => [...document.querySelectorAll('button')]
                      .find((one) => one.textContent === text).click();
                    press('Search on');
                    press('Stop');""")
        page.find("button", "Search on")
        page.driver.execute_async_script("fetch('healthz').then(arguments[0])")
        self.assertEqual(len(page.all(".way")), 100)

    def test_a_backlog_is_browsed_and_purged(self):
        page = self.page
        self.gateway.command("pause", "held")
        self.shop.publish("held/x", b"one\ntwo\n", "-l")
        eventually(lambda: self.gateway.route("held:shop>erp")["depth"] == 2, "the backlog")
        self.go("routes?route=held:shop>erp")
        page.find("main p", "This route keeps no history")
        page.click("a", "Browse the backlog")
        self.await_count(".way", 2)
        page.driver.back()
        page.click("button", "Purge the backlog")
        page.find("dialog", "Purge 2 messages")
        page.click("dialog button", "Purge")
        page.find("#notice", "Purged 2 messages.")
        self.assertEqual(self.gateway.route("held:shop>erp")["depth"], 0)

    def test_a_copy_of_the_token_is_refused_after_a_logout(self):
        self.log_in("otto")
        self.page.find("#who", "otto · operator")
        login = {"Authorization": "Bearer " + self.page.run("return sessionStorage['topicbridge.token']")}
        self.assertEqual(self.gateway.request("GET", "/api/status", login).status, 200)
        self.page.click("#logout")
        self.page.find("#user")
        self.assertEqual(self.page.all(".problem"), [])
        self.assertEqual(self.gateway.request("GET", "/api/status", login).status, 401)

    def test_each_role_is_shown_only_what_it_may_do(self):
        page = self.page
        self.log_in("vera", "wrong")
        page.find(".problem", "The name or the password is wrong.")
        page.photograph("login-refused")
        self.log_in("app")
        page.find(".problem", "user app has no role")
        self.log_in("vera")
        page.find("#who", "vera · viewer")
        self.assertNotIn(PASSWORD, page.run("return JSON.stringify([sessionStorage, localStorage])"))
        self.assertEqual(page.all("nav a", "Find") + page.all("nav a", "Audit"), [])
        for place, selector in [(f"routes?route={ROUTE}", "td"), ("dead-letters", "td"),
                                ("queues?queue=SMALL", ".chart"), ("find", ".tile")]:
            self.assertEqual(self.buttons_at(place, selector), set(), place)
            self.assertEqual(page.all(".message, .problem"), [])

        self.addCleanup(self.gateway.command, "user", "role", "vera", "viewer")
        self.gateway.command("user", "role", "vera", "operator")
        page.find("#who", "vera · operator")
        self.assertEqual(self.buttons_at(f"routes?route={ROUTE}", "td"), {"Pause", "Replay…"})
        self.assertEqual(self.buttons_at("dead-letters", "td"), {"Show", "Filter", "Clear", "Refresh", "Retry all"})
        self.gateway.command("user", "passwd", "vera", stdin="other\n")
        page.find(".problem", "Your login has ended")
