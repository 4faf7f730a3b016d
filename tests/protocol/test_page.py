"""The status page, in Chromium."""

import itertools
import re
import time

import pytest
from selenium.webdriver import ActionChains, Keys

from support.backend import ETCD_FAILED
from support.browser import chromium
from support.control import command
from support.fleet import Fleet
from support.pki import authority
from support.process import run
from support.proxy import binary, upgraded
from support.relay import relayed
from support.rig import PODS
from support.wait import wait_for

MARKUP = "<img src=x onerror=alert(1)><b>eve</b>"
MOMENT = r"\d\d:\d\d:\d\d UTC"


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def clock(seconds):
    return time.strftime("%H:%M:%S UTC", time.gmtime(seconds))


def row(backend):
    return f'#backends tr[data-key="{backend.address}"]'


def totals(browser):
    return dict(browser.each("#totals > div", "[...node.children].map((part) => part.textContent)"))


def wait_samples(browser, count):
    wait_for(lambda: int(browser.each(".plot", "node.ariaValueMax")[0] or -1) + 1 >= count)


def test_callers_and_certificates_are_shown_as_text(browser, new_rig):
    rig = new_rig()
    rig.connect(certificate=rig.pki.ca.client(MARKUP)).get(PODS, {"user-agent": MARKUP})
    rig.connect(certificate=rig.pki.ca.client("kubelet", valid=(-9000, -8000))).get(PODS)
    browser.open(rig.proxy.link)
    assert browser.driver.title == "kubefront: ready"
    assert sorted(browser.texts("#callers .name")) == [
        "(invalid certificate) claims to be kubelet", MARKUP]
    first, second = browser.texts("#client-certificates tbody tr")
    assert "kubelet" in first and "expired 2 h ago" in first and "eve" in second
    assert browser.texts("main img, td b") == []
    assert "server" in browser.texts("#certificates td")

    assert browser.driver.get_log("browser") == []
    loaded = browser.run("return performance.getEntriesByType('resource').map(({name}) => name)")
    assert loaded and all(url.startswith(f"http://{rig.proxy.admin_address}/") for url in loaded)
    # Not even a script that found its way into the page could drain a backend.
    assert browser.run(
        "return fetch(arguments[0], {method: 'POST', headers: {authorization: arguments[1]}})"
        ".then((response) => response.status)", f"/drain?backend={rig.backends[0].address}",
        "Bearer " + rig.proxy.link.split("=")[1]) == 405


def test_names_need_the_secret_link_which_lasts_until_a_restart(browser, new_rig):
    rig = new_rig({"rules": [{"name": "no-one", "match": {"user": "mallory"}, "block": True}]})
    rig.connect().get(PODS)
    link = run([binary(), "status", "--link", "--config", rig.proxy.config_path]).stdout.strip()
    for other in f"http://{rig.proxy.admin_address}/", link[:-1]:
        browser.open(other)
        assert "kubefront status --link" in browser.texts("#callers")[0]
        assert browser.texts("#rules .name") == ["no-one"]
        assert not re.search("alice|mallory", browser.texts("body")[0])
        assert browser.driver.get_log("browser") == []

    # As `ssh -L` does, this changes the port.
    with relayed(rig.proxy.admin_address) as port:
        browser.open(link.replace(rig.proxy.admin_address, f"127.0.0.1:{port}"))
        assert browser.texts("#callers .name") == ["alice"]
        assert "mallory" in browser.texts("#rules")[0]

    rig.close_clients()
    with upgraded(rig.proxy):
        assert rig.proxy.link == link
        assert rig.proxy.daemon.wait() == 0
    rig.proxy.start()
    browser.open(link)
    assert "from before a restart" in browser.texts("#callers")[0]
    assert link.split("=")[1] not in rig.proxy.log()


def test_rules_are_shown_with_their_counts_at_every_width(browser, new_rig):
    throttle = {"rate": 1000.5, "concurrent": 1000, "per": "address"}
    rig = new_rig({"rules": [
        {"name": "no-eve", "match": {"user": MARKUP}, "block": True},
        {"name": "n" * 63, "match": {"certificate": "a" * 64}, "throttle": throttle,
         "backends": ["control-plane-3.example.com"]}]})
    assert rig.connect(certificate=rig.pki.ca.client(MARKUP)).get(PODS).status == 403
    for width in 1280, 320:
        browser.open(rig.proxy.link, width)
        rule, *counts = browser.texts('#rules tr[data-key="no-eve"] td')
        assert MARKUP in rule and counts == ["1", "0", "1"]
        assert browser.run("return document.documentElement.scrollWidth") <= width
        browser.assert_accessible()
    assert "0 running, with a limit of 4" in browser.texts("#list-queue")[0]


def test_an_outage_is_named_and_counted_at_every_width(browser, new_rig):
    rig = new_rig(backends=3)
    browser.open(rig.proxy.link)
    for backend in rig.backends[1:]:
        backend.kill()
    browser.wait_text("#banner", "Serving from 1 of 3")
    assert browser.texts("#verdict") == ["degraded"]
    for text in browser.texts("#banner")[0], browser.driver.title:
        assert [backend.address in text for backend in rig.backends] == [False, True, True]

    rig.backends[0].kill()
    rig.wait_state("down", *rig.backends)
    alice = rig.connect()
    wait_for(lambda: alice.get(PODS) and totals(browser)["Failures a second"] != "0.0")
    shown = totals(browser)
    assert shown["Requests a second"] == shown["Failures a second"]
    assert shown["Failed requests"] != "0"
    assert any(browser.each("#failures-plot .band", "node.getBBox().height"))

    for width, scheme in itertools.product((1280, 390, 320), ("light", "dark")):
        browser.emulate(width, scheme)
        browser.assert_accessible()
        cells = browser.boxes(f"{row(rig.backends[0])} :is(.lead, .reason, .since)")
        assert len(cells) == 4
        assert all(0 < cell["width"] <= cell["right"] <= width for cell in cells)
        assert max(cell["bottom"] for cell in cells) - min(cell["top"] for cell in cells) < 200
    assert re.search(f"refused.*{MOMENT}", browser.texts(row(rig.backends[0]))[0])


def test_a_plot_has_a_cursor_for_mouse_finger_and_keyboard(browser, new_rig):
    def legend():
        return browser.texts("#rate-plot .legend > div")

    def press(*keys):
        ActionChains(browser.driver).send_keys(*keys).perform()
        return legend()[0]

    rig = new_rig()
    browser.open(rig.proxy.link)
    wait_samples(browser, 3)
    assert [re.sub(r" [\d.]+$", "", line) for line in legend()[1:]] == [
        *(backend.address for backend in rig.backends), "kubefront itself"]
    assert not browser.boxes(".cursor")

    first, second = press(Keys.TAB, Keys.HOME), press(Keys.RIGHT)
    assert re.fullmatch(MOMENT, first) and first != second and press(Keys.LEFT) == first
    assert len(browser.boxes("#rate-plot .cursor")) == 1
    assert browser.each("#rate-plot .plot", "node.ariaValueText") == [", ".join(legend())]
    assert press(Keys.TAB) != first and not browser.boxes("#rate-plot .cursor")

    for width in 1280, 390:
        browser.open(rig.proxy.link, width)
        browser.each("#rate-plot", "node.scrollIntoView()")
        (box,) = browser.boxes("#rate-plot .plot")
        point = {"x": box["left"] + 45, "y": box["top"] + 80}
        if width == 1280:
            browser.devtools("Input.dispatchMouseEvent", type="mouseMoved", **point)
        else:
            browser.devtools("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
            browser.devtools("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        wait_for(lambda: legend()[0] == first and browser.boxes("#rate-plot .cursor"), "the cursor")


def test_an_upgrade_keeps_the_time_of_a_failure_and_a_restart_admits_not_knowing(browser, new_rig):
    rig = new_rig()
    dead = rig.backends[1]
    dead.kill()
    rig.wait_state("down", dead)
    since = rig.proxy.backend(dead.address)["since"]
    wait_for(lambda: rig.proxy.status()["now"] > since + 1, "a later second")
    with upgraded(rig.proxy):
        assert rig.proxy.daemon.wait() == 0
        wait_for(lambda: rig.proxy.backend(dead.address)["state"] == "down", "the first check")
        browser.open(rig.proxy.link)
        assert browser.texts(f"{row(dead)} .since")[0].startswith(clock(since))
        assert browser.texts("#changes td")[:3] == [clock(since), dead.address, "down"]
    rig.proxy.stop()
    rig.proxy.start()
    browser.wait_text(row(dead), "Already down when first checked")
    assert browser.texts("#changes .pill") == ["already down"]


def test_a_drain_shows_when_it_began_and_that_it_has_finished(browser, new_rig):
    rig = new_rig()
    rig.hold()
    rig.connect().start("GET", PODS)
    call = rig.next_call()
    busy = rig.owner(call)
    browser.open(rig.proxy.link)
    run([binary(), "drain", busy.address, "--timeout", "1ms", "--admin", rig.proxy.admin_address],
        check=False)
    shown = browser.wait_text(row(busy), "draining")
    assert f"Drain began {clock(rig.proxy.status()['drains'][0]['began'])}" in shown
    call.respond()
    assert "draining" not in browser.wait_text(row(busy), "Drain finished")
    assert browser.texts("#changes .pill") == ["drained", "draining"]
    assert browser.driver.title == f"kubefront: {busy.address} is drained"


def test_a_restart_keeps_the_time_of_a_drain(browser, new_rig, tmp_path):
    rig = new_rig({"state_dir": tmp_path / "state"})
    command(rig.proxy, "drain", rig.backends[0].address)
    began = rig.proxy.status()["drains"][0]["began"]
    wait_for(lambda: rig.proxy.status()["now"] > began + 1, "a later second")
    rig.proxy.stop()
    rig.proxy.start()
    browser.open(rig.proxy.link)
    browser.wait_text(row(rig.backends[0]), "drained")
    assert browser.texts("#changes td")[:3] == [clock(began), rig.backends[0].address, "draining"]
    assert len(browser.texts("#changes .pill")) == 1


def test_it_covers_all_instances_and_names_one_that_does_not_answer(browser, tmp_path):
    with Fleet(tmp_path) as fleet:
        first, second = fleet.proxies
        fleet.get(second)
        browser.open(first.link, 390)
        assert browser.texts("#instances .pill") == ["ready", "ready"]
        assert browser.texts("#callers .name") == ["alice"]
        browser.assert_accessible()
        with second.daemon.frozen():
            assert second.address in browser.wait_text("#banner", "missing from these figures")
            assert browser.texts("#instances .pill") == ["ready", "no answer"]
            assert browser.texts("#verdict") == ["needs attention"]


def test_long_lists_say_what_they_leave_out_and_can_be_opened(browser, new_rig):
    rig = new_rig()
    for number in range(12):
        client = rig.connect(certificate=rig.pki.ca.client("node"))
        client.get(PODS, {"user-agent": f"a{number % 2}"})
    rig.connect(certificate=authority("other").client("stranger")).get(PODS)
    browser.open(rig.proxy.link)
    assert "rejected" in browser.texts("#client-certificates tbody tr")[-1]
    assert browser.texts("#certificates-shown") == ["These are 11 of at least 13."]
    browser.each("#more-certificates button, #callers summary", "node.click()")
    wait_for(lambda: len(browser.texts("#client-certificates tbody tr")) == 13, "all of them")
    assert browser.each("#more-certificates", "node.hidden") == [True]
    assert "50% a0" in browser.each("#callers details[open]", "node.innerText")[0]


def test_a_plot_with_no_width_is_drawn_and_focus_shows_a_plots_values(browser, new_rig):
    rig = new_rig()
    browser.open(rig.proxy.link, 390)
    wait_samples(browser, 1)
    browser.run("document.body.hidden = true; dispatchEvent(new Event('resize'));"
                "document.body.hidden = false")
    for name in "rate", "failures", "open":
        ActionChains(browser.driver).send_keys(Keys.TAB).perform()
        (plot,), (legend,) = (browser.boxes(f"#{name}-plot .{part}") for part in ("plot", "legend"))
        assert 0 <= plot["top"] and legend["bottom"] <= 800


def test_a_frozen_backend_is_silent_since_its_last_word(browser, new_rig):
    rig = new_rig({"health": {"timeout": "2s", "frozen_after": "2s", "dead_after": "4s"}})
    frozen = rig.backends[1]
    browser.open(rig.proxy.link)
    frozen.freeze()
    began = time.time()
    rig.wait_state("down", frozen)
    since = rig.proxy.backend(frozen.address)["silent_since"]
    assert 0 < since <= began + 1
    browser.wait_text(f"{row(frozen)} .since", clock(since))
    assert browser.texts(f"{row(frozen)} .pill") == ["silent"]
    frozen.kill()
    browser.wait_text(f"{row(frozen)} .pill", "down")


def test_a_frozen_kubefront_shows_its_last_answer_and_leaves_a_gap(browser, new_rig):
    rig = new_rig()
    browser.open(rig.proxy.link)
    wait_samples(browser, 1)
    with rig.proxy.daemon.frozen():
        assert re.search(f"last answer, from {MOMENT}", browser.wait_text("#banner", "not answer"))
        assert browser.driver.title == "kubefront: unreachable"
        browser.assert_accessible()
        wait_for(lambda: re.search(r"was \d\d s", browser.texts("#age")[0]), "ten seconds")
    browser.wait_text("#verdict", "ready")
    wait_samples(browser, len(rig.proxy.admin("/history")[1].split('"time"')))
    assert browser.boxes("#rate-plot .gap")


def test_a_selection_outlives_refreshes(browser, new_rig):
    rig = new_rig()
    unready = rig.backends[1]
    unready.health["/readyz"] = ETCD_FAILED
    rig.wait_state("unready", unready)
    browser.open(rig.proxy.link)
    for selector in f"{row(unready)} .reason", "#changes td.prose":
        browser.each(selector, "getSelection().selectAllChildren(node)")
        selected = browser.run("return `${getSelection()}`")
        if "changes" in selector:
            rig.admit(unready)  # which adds a row above
        about = browser.texts("#about")
        wait_for(lambda: browser.texts("#about") != about, "a refresh")
        assert "etcd" in selected and browser.run("return `${getSelection()}`") == selected


def test_failovers_close_together_can_each_be_read(browser, new_rig):
    rig = new_rig(backends=3)
    browser.open(rig.proxy.link, 390)
    wait_samples(browser, 1)
    for backend in rig.backends:
        backend.kill()
        rig.wait_state("down", backend)
        rig.admit(backend)
    wait_for(lambda: len(browser.boxes("#rate-plot .failover")) == 3, "the markers")
    labels = browser.boxes("#rate-plot .failover-label")
    assert all(left["right"] < right["left"] for left, right in itertools.pairwise(labels))
    numbers = " ".join(browser.texts("#rate-plot .failover-label"))
    assert numbers in ("1–3", "1–2 3", "1 2–3", "1 2 3")
    rows = browser.texts("#changes tbody tr")
    for number, backend in enumerate(rig.backends, 1):
        assert any(re.match(f"{MOMENT}{backend.address}down{number}.", each) for each in rows), rows


def test_passthrough_counts_connections(browser, new_rig):
    rig = new_rig({"mode": "passthrough"}, backends=1)
    rig.connect()
    browser.open(rig.proxy.link)
    wait_for(lambda: browser.texts("#backends td:last-child") == ["1"], "the connection")
    assert browser.texts("#backends th:last-child") == ["Connections"]
    assert browser.texts("#callers") == ["Passthrough mode cannot see who is calling."]
