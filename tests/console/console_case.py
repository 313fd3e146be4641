"""What the console's tests share. With TOPICBRIDGE_SCREENSHOTS=FOLDER, they leave pictures of it there."""

import unittest

from harness import eventually

DEAD = "SYSTEM.DEAD.LETTER.QUEUE"
INTERNAL = ("blob:", "chrome:", "data:")
OVERLAPS = """
const areas = [...document.querySelectorAll('.diagram a rect')].map((one) => one.getBoundingClientRect());
const frame = document.querySelector('.diagram').getBoundingClientRect();
return areas.filter((a) => a.left < frame.left || a.right > frame.right || areas.some((b) => a !== b
  && a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1)).length;
"""


def mapping(name, source, target, **more):
    return {"name": name, "from": source, "to": target, "topic": f"{name}/#", **more}


class ConsoleCase(unittest.TestCase):
    """A subclass sets `page` and `gateway`. Each test starts logged in with the admin token."""

    def setUp(self):
        self.origins = [self.gateway.origin]
        self.page.resize(1280)
        if not self.page.driver.current_url.startswith(self.gateway.origin) or self.page.texts("#who") != ["admin"]:
            self.page.driver.get(self.gateway.command("console").strip())
        self.page.find("#who", "admin")

    def tearDown(self):
        self.assertEqual(self.page.complaints(), [])
        self.checked_requests()

    def checked_requests(self):
        urls = self.page.requests()
        for url in urls:
            self.assertTrue(url.startswith((*(f"{origin}/" for origin in self.origins), *INTERNAL)), url)
            self.assertNotIn(self.gateway.token, url)
        return urls

    def go(self, place):
        self.page.driver.execute_async_script("""
            const [place, done] = arguments;
            history.replaceState(null, '', '#/elsewhere');
            addEventListener('hashchange', () => done(), {once: true});
            location.hash = place;""", f"#/{place}")

    def await_count(self, selector, count):
        eventually(lambda: len(self.page.all(selector)) == count, f"{count} of {selector}")

    def assert_fits(self):
        self.assertLessEqual(*self.page.run("const root = document.documentElement; "
                                            "return [root.scrollWidth, root.clientWidth]"))
