"""Chromium, and what a person would see in it."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.wait import wait_for

# The least ratio between any text and what is behind it, as WCAG defines it.
_LOWEST_CONTRAST = """
const luminance = (color) => color.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
  .map((part) => part <= 0.03928 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
  .reduce((sum, part, i) => sum + part * [0.2126, 0.7152, 0.0722][i], 0.05);
const behind = (node) => getComputedStyle(node).backgroundColor === 'rgba(0, 0, 0, 0)' ?
  behind(node.parentElement) : getComputedStyle(node).backgroundColor;
const opacity = (node) => node ? getComputedStyle(node).opacity * opacity(node.parentElement) : 1;
return Math.min(...[...document.querySelectorAll('body *')]
  .filter((node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim()))
  .map((node) => {
    const style = getComputedStyle(node);
    const pair = [luminance(node instanceof SVGElement ? style.fill : style.color),
      luminance(behind(node))];
    return opacity(node) * Math.max(...pair) / Math.min(...pair);
  }));
"""


class Browser:
    def __init__(self, driver: Any) -> None:
        self.driver = driver

    def open(self, link: str, width: int = 1280, scheme: str = "light") -> None:
        """A window under 500 px wide is a phone's, with a touch screen."""
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.emulate(width, scheme)
        self.driver.get(link)
        self.wait_text("#backends", "Reason")

    def emulate(self, width: int, scheme: str = "light") -> None:
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=800,
                      deviceScaleFactor=1, mobile=width < 500)
        self.devtools("Emulation.setEmulatedMedia",
                      features=[{"name": "prefers-color-scheme", "value": scheme}])

    def devtools(self, command: str, **parameters: object) -> Any:
        return self.driver.execute_cdp_cmd(command, parameters)

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def each(self, selector: str, expression: str) -> Any:
        """`expression` is JavaScript, about `node`."""
        return self.run(f"return [...document.querySelectorAll(arguments[0])]"
                        f".map((node) => {expression})", selector)

    def texts(self, selector: str) -> list[str]:
        return list(self.each(selector, "node.textContent"))

    def boxes(self, selector: str) -> Any:
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def wait_text(self, selector: str, part: str) -> str:
        """Returns the whole text."""
        def text() -> str:
            return "\n".join(self.texts(selector))
        try:
            return wait_for(lambda: shown if part in (shown := text()) else None, repr(part))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{selector}: {text()}") from None

    def assert_accessible(self) -> None:
        nodes = self.devtools("Accessibility.getFullAXTree")["nodes"]
        named = [(node["role"]["value"], node.get("name", {}).get("value"))
                 for node in nodes if not node["ignored"]]
        assert {"main", "banner", "status", "slider", "heading"} <= {role for role, _ in named}
        assert all(name for role, name in named
                   if role in ("slider", "link", "heading", "image", "columnheader")), named
        assert self.run(_LOWEST_CONTRAST) >= 4.5
        assert self.run("const {scrollWidth, clientWidth} = document.documentElement;"
                        "return scrollWidth <= clientWidth"), "the page scrolls sideways"


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    options = webdriver.ChromeOptions()
    options.binary_location = str(shutil.which("chromium"))
    for flag in ["headless", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server",
                 "disable-background-networking", "disable-component-update", "lang=en-US",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        browser = Browser(driver)
        browser.devtools("Emulation.setTimezoneOverride", timezoneId="UTC")
        yield browser
