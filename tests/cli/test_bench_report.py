"""The benchmark's arithmetic and rendering. Nothing is measured here."""

import sys
from xml.etree import ElementTree

import pytest

from support.process import SOURCE_DIR

sys.path.insert(0, str(SOURCE_DIR / "bench"))
from driver import interval, markdown, proxies, report, report_cost, saved, targets  # noqa: E402


def h2_row(kubefront):
    samples = {"kubefront": kubefront, "haproxy": [19, 20, 90], "nginx": [1, 30, 31]}
    return {"h2": {"samples": samples}}


PUBLISHED = saved.load(SOURCE_DIR / "bench/results")


@pytest.mark.parametrize("path", report.PAGES, ids=lambda path: str(path.relative_to(SOURCE_DIR)))
def test_a_page_shows_the_saved_results_and_nothing_else(path):
    page = path.read_text()
    assert report.fill(page, PUBLISHED) == page, "run: bench/run report --publish"
    assert "Not measured." not in page


def test_the_published_results_are_of_one_build_on_one_machine():
    assert len({(each["build"], each["machine"]["cpu"]) for each in PUBLISHED.values()}) == 1


def test_a_new_build_drops_the_results_of_the_last(tmp_path):
    saved.replace(tmp_path / "table.json", "h2", {"build": "old"}, ["h2"])
    saved.replace(tmp_path / "scale.json", "spread", {"build": "new"}, ["spread"])
    saved.drop_other_builds(tmp_path, "new")
    assert saved.load(tmp_path) == {"spread": {"build": "new"}}


def test_the_best_peer_has_the_lowest_median_and_is_compared_round_by_round():
    assert ("| 15.0 | 20.0 | 30.0 | 0.50× (0.40 to 0.75) |"
            in report_cost.table(h2_row([7.6, 15, 45])))


def test_a_peer_is_shown_by_its_better_version():
    results = h2_row([10, 10, 10])
    results["h2"]["samples"] |= {"haproxy-13": [50, 50, 50], "nginx-13": [5, 5, 5]}
    assert "| 10.0 | 20.0 | 5.00 | 2.00× (2.00 to 2.00) |" in report_cost.table(results)


def test_another_build_is_compared_with_ours_and_is_no_peer():
    results = h2_row([10, 10, 10])
    results["h2"]["samples"][proxies.OTHER_BUILD] = [8, 8, 5]
    assert "| 0.50× (" in report_cost.table(results)
    assert "| 1.250× (1.250 to 2.000) |" in report_cost.builds(results)


def test_a_ratio_that_only_rounds_to_its_target_misses_it():
    assert "| 0.653× | 0.65× | **missed** |" in targets.report(h2_row([12.41]))
    assert "| 0.65× | 0.65× | met |" in targets.report(h2_row([12.349]))


@pytest.mark.parametrize("count, low, high", [(1, 1, 1), (6, 1, 6), (10, 2, 9), (30, 10, 21)])
def test_the_interval_of_a_median_is_that_of_the_sign_test(count, low, high):
    assert interval.median_with_interval(range(count, 0, -1)) == ((count + 1) / 2, low, high)


def test_a_section_without_results_loses_its_old_figures():
    page = "a\n<!-- bench:pods -->\n| 5 MiB |\n<!-- /bench -->\nb\n"
    assert report.fill(page, {}) == page.replace("| 5 MiB |", "\nNot measured.\n")


def test_the_chart_draws_bars_in_proportion():
    chart = ElementTree.fromstring(report_cost.svg(h2_row([10])))
    _, *bars = chart.iterfind("{http://www.w3.org/2000/svg}rect")
    assert [int(bar.get("width")) for bar in bars] == [85, 170, 255]


@pytest.mark.parametrize("value, text", [(1875.2, "1,880"), (99.96, "100"), (21.71, "21.7"),
                                         (5, "5.00"), (0.1234, "0.123")])
def test_figures_have_three_digits(value, text):
    assert markdown.figure(value) == text


def test_a_template_keeps_true_blocks_and_repeats_backend_lines():
    template = ".if @yes@\na @yes@\n.endif\n.if @no@\nb\n.endif\nserver @index@ @backend_port@\n"
    filled = proxies.fill_template(template, {"yes": 1, "no": 0}, ["127.0.0.1:1", "127.0.0.1:2"])
    assert filled == "a 1\nserver 0 1\nserver 1 2\n"
