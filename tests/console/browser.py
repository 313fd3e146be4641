"""Headless Chromium, which can reach nothing but loopback."""

import json
import os
import shutil

from harness import eventually, lacking

try:
    from selenium import webdriver
    from selenium.common.exceptions import StaleElementReferenceException
    from selenium.webdriver.chrome.service import Service
except ImportError:
    webdriver = None

# A name that the browser takes to be this machine, as after DNS rebinding.
FOREIGN_NAME = "other.test"
TAB, ENTER, ESCAPE = "\ue004", "\ue007", "\ue00c"

MATCHES = "[...document.querySelectorAll(arguments[0])].filter((one) => one.textContent.includes(arguments[1]))"


class Browser:
    def __enter__(self):
        chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
        if not (webdriver and chromium and driver):
            lacking("chromium, chromium-driver and python3-selenium")
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                     "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server",
                     "force-prefers-reduced-motion",
                     f"host-resolver-rules=MAP {FOREIGN_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]:
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(driver), options=options)
        return self

    def __exit__(self, *failure):
        self.driver.quit()

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def resize(self, width, height=900):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                    {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})

    def all(self, selector, text=""):
        return self.run(f"return {MATCHES}", selector, text)

    def find(self, selector, text=""):
        """Waits for an element that contains the text."""
        try:
            return eventually(lambda: self.all(selector, text), f"{selector} with {text!r}")[0]
        except AssertionError as error:
            raise AssertionError(f"{error} in:\n{self.run('return document.body.innerText')[:2000]}") from None

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)", selector)

    def click(self, selector, text=""):
        def clicked():
            element = self.find(selector, text)
            try:
                self.run("arguments[0].scrollIntoView({block: 'center'})", element)
                element.click()
            except StaleElementReferenceException:
                return False  # The page has replaced the element, and nothing was clicked.
            return True

        eventually(clicked, f"a click on {selector} with {text!r}")

    def area_of(self, selector, text):
        """Finds and measures an element in one step, since the page may replace it at any time."""
        script = f"return {MATCHES}[0]?.getBoundingClientRect()"
        return eventually(lambda: self.run(script, selector, text), f"{selector} with {text!r}")

    def double_click(self, selector, text, between):
        """Makes the two clicks of a double click, and calls `between` after the first."""
        area = self.area_of(selector, text)
        for count in (1, 2):
            for kind in ("mousePressed", "mouseReleased"):
                self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                    "type": kind, "button": "left", "clickCount": count,
                    "x": area["x"] + area["width"] / 2, "y": area["y"] + area["height"] / 2})
            if count == 1:
                between()

    def is_on_screen(self, selector, text=""):
        area = self.area_of(selector, text)
        width, height = self.run("return [innerWidth, innerHeight]")
        return area["top"] >= -1 and area["bottom"] <= height and area["left"] >= 0 and area["right"] <= width

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def tab_to(self, selector, text=""):
        self.find(selector, text)
        for _ in range(60):
            if self.run(f"return {MATCHES}[0] === document.activeElement", selector, text):
                return
            self.press(TAB)
        raise AssertionError(f"Tab does not reach {selector} with {text!r}")

    def requests(self):
        """The URLs that pages have asked for since the last call."""
        events = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]

    def complaints(self):
        """Exceptions and breaches of the content policy since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE" and entry["source"] != "network"]

    def photograph(self, name):
        if folder := os.environ.get("TOPICBRIDGE_SCREENSHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}.png")
