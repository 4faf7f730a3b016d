"""The live page, in Chromium."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.backend import Backend
from support.clients import connect
from support.pki import Pki
from support.proxy import Proxy
from support.rig import HEALTH
from support.wait import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>eve</b>"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server",
                 "disable-background-networking", "disable-component-update",
                 "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "window-size=1280,900",
                 *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)",
        selector)


def test_the_page_follows_a_failover(browser, tmp_path):
    pki = Pki(tmp_path / "pki")
    with Backend(pki, "127.0.0.1") as first, Backend(pki, "127.0.0.2") as second:
        config = {"backends": [first.address, second.address], "pki": pki.folder, "health": HEALTH}
        with Proxy(tmp_path, config) as proxy:
            proxy.wait_state("ready")
            with connect("h2", proxy.address, pki.ca, certificate=pki.ca.client(MARKUP)) as client:
                for _ in range(20):
                    client.get("/version")
            origin = f"http://{proxy.admin_address}/"
            browser.get(origin)
            wait_for(lambda: texts(browser, "#backends .pill") == ["ready", "ready"], "the table")
            assert browser.title == "kubefront: ready"
            assert texts(browser, "#users td.prose") == [MARKUP]
            assert texts(browser, "#users img, #users b") == []
            assert "server" in texts(browser, "#certificates td")
            wait_for(lambda: len(texts(browser, "svg .band")) == 4, "two plots of two backends")

            second.kill()
            wait_for(lambda: texts(browser, "svg .failover"), "the failover in the plots")
            wait_for(lambda: texts(browser, "#backends .pill") == ["ready", "down"], "the state")
            assert texts(browser, "#backends td.prose")[1] != ""
            assert texts(browser, "#changes td")[1:3] == [second.address, "down"]
            assert browser.get_log("browser") == []
            loaded = browser.execute_script(
                "return performance.getEntriesByType('resource').map((entry) => entry.name)")
            assert loaded and all(url.startswith(origin) for url in loaded)

            # Not even a script that found its way into the page could drain a backend.
            assert browser.execute_script(
                "return fetch(arguments[0], {method: 'POST', headers: {'X-Kubefront-Admin': '1'}})"
                ".then((response) => response.status)", f"/drain?backend={second.address}") == 403
    wait_for(lambda: browser.title == "kubefront: unreachable", "the page to say that it is stale")


def test_the_page_counts_connections_in_passthrough(browser, tmp_path):
    pki = Pki(tmp_path / "pki")
    config = {"mode": "passthrough", "health": HEALTH}
    with (Backend(pki) as backend,
          Proxy(tmp_path, {**config, "backends": [backend.address]}) as proxy,
          connect("h2", proxy.address, pki.ca)):
        browser.get(f"http://{proxy.admin_address}/")
        wait_for(lambda: texts(browser, "#backends td:last-child") == ["1"], "the connection")
        assert texts(browser, "#backends th:last-child") == ["Connections"]
        assert texts(browser, "#users") == ["Passthrough mode cannot see users."]
