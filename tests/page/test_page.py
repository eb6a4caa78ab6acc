"""Tests of the HTML page that `memshim report --html` writes, in Chromium."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]
MEMSHIM = Path(os.environ.get("TEST_BUILD", ROOT / "build")) / "memshim"
FORMATS = ROOT / "tests/formats"
HOSTILE = '</script><img src=x onerror="document.title=1"><!--\u2028&amp;'


def sample(name="report-v1.json"):
    return json.loads((FORMATS / name).read_text())


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Give a function that opens the HTML page of some reports offline. A script error, a console
    message or a request for any other URL fails the test."""
    context = browser.new_context(offline=True)
    problems = []

    def open_page(*reports):
        paths = [tmp_path / f"{i}<b>.json" for i in range(len(reports))]
        for path, report in zip(paths, reports, strict=True):
            path.write_text(json.dumps(report))
        html = tmp_path / "page.html"
        subprocess.run([MEMSHIM, "report", *paths, "--html", html], check=True)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda sent: sent.url == html.as_uri() or problems.append(sent.url))
        page.goto(html.as_uri())
        return page

    yield open_page
    context.close()
    assert problems == []


def test_it_draws_every_part(show):
    report = sample()
    page = show(report)
    assert "Simulated" in page.inner_text(".notice")
    for chart in ("by-role", "by-tier", "transfers", "stalls"):
        assert page.locator(f"#{chart} path").first.bounding_box()["width"] > 300
    assert "activations" in page.inner_text("#roles")
    assert report["recommendations"][0]["change"] in page.inner_text("#advice")
    page.click("#sites-peak summary >> nth=0")
    assert "train.py" in page.inner_text("#sites-peak details >> nth=0")
    assert "at::" in page.inner_text("#sites-peak details >> nth=0")
    page.hover("#by-role svg")
    assert "MiB" in page.inner_text("#by-role .legend")


def test_it_leads_with_the_steady_step_and_lists_the_modules(show):
    report = sample()
    report["steps"].update(steady_seconds=0.25, steady_speed=0.8, warm_up_seconds=3)
    report["modules"] = [{"name": "model.layers.*.mlp", "parameter_bytes": 3 << 20}]
    page = show(report)
    assert page.locator("#figures b").all_inner_texts()[:2] == ["250.0 ms", "80%"]
    assert "model.layers.*.mlp\t3.0 MiB" in page.inner_text("#modules")


def test_the_zero_chart_follows_the_world_size(show):
    report = sample()
    page = show(report)
    page.select_option("#zero select", "64")
    for stage in report["zero"]["other_world_sizes"][-1]["stages"]:
        assert f"{stage['bytes_per_device'] / 2**20:.1f} MiB" in page.text_content("#zero svg")


def test_ranks_merge_and_a_real_run_is_not_called_simulated(show):
    first, second = sample(), sample()
    second["config"].update(rank=1, card="the second card")
    second["simulated"] = False
    page = show(second, first)
    assert page.locator("#ranks button").all_inner_texts() == ["rank 0", "rank 1"]
    page.click("text=rank 1")
    assert "the second card" in page.inner_text("main")
    assert page.locator(".notice").count() == 0


def test_the_rank_that_others_wait_for_is_named(show):
    ranks = [sample(), sample()]
    for rank, report in enumerate(ranks):
        report["config"]["rank"] = rank
        report["steps"]["steady_seconds"] = 2
        report["collectives"] = {"seconds_per_step": 1 - rank / 2, "bytes_per_step": 3 * 2**20}
    speeds = show(*ranks).inner_text("#rank-speeds")
    assert "wait for rank 1" in speeds and "3.0 MiB" in speeds


def test_an_unfinished_run_says_so_and_its_axes_have_steps_and_seconds(show):
    report = sample()
    last = report["timeline"]["samples"][-1][0]
    report["finished"] = False
    report["timeline"]["step_ends"] = [[3, last // 2, 1_500_000_000], [6, last, 2_500_000_000]]
    page = show(report)
    assert "Unfinished" in page.inner_text("main")
    labels = page.text_content("#by-role svg")
    assert "step 3, 1.50 s" in labels and "step 6, 2.50 s" in labels and "launches" not in labels


def test_the_hosts_chart_shows_all_that_is_pinned(show):
    report = sample()
    report["timeline"]["columns"].append("pinned")
    for row in report["timeline"]["samples"]:
        row.append(2**40)
    report["stats"].update(peak_host_bytes=2**40, least_host_bytes=2**38)
    chart = show(report).text_content("#by-tier")
    assert "also pinned" in chart and "1.0 TiB" in chart
    assert "at least 256.0 GiB of host RAM, and pinned 768.0 GiB more" in chart


def test_a_modules_name_wraps_at_its_dots(show):
    report = sample()
    report["modules"] = [{"name": "model.layers.*." + "x" * 30 + "." + "y" * 30}]
    page = show(report)
    page.set_viewport_size({"width": 390, "height": 800})
    lines_of_parts = """code => [...code.childNodes].filter(node => node.data).map(node => {
        const range = new Range(); range.selectNode(node);
        return range.getClientRects().length })"""
    assert page.eval_on_selector("#modules code", lines_of_parts) == [1] * 5
    assert page.eval_on_selector("#modules code", "code => code.getClientRects().length") > 1


def test_phases_and_several_models_are_listed(show):
    report = sample()
    report["phases"] = [{"name": "evaluation", "count": 3, "seconds": 1.25, "peak_bytes": 2**30}]
    report["models"] = [
        {"name": name, "parameter_bytes": 2**31} for name in ("Policy", "Reference")
    ]
    page = show(report)
    assert "evaluation 3 1.25 s 1.0 GiB" in " ".join(page.inner_text("#phases").split())
    assert "Reference 2.0 GiB" in " ".join(page.inner_text("#models").split())


def test_it_fits_a_phone(show):
    page = show(sample())
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_oldest_format_opens(show):
    assert "peak allocated" in show(sample("report-v1-minimal.json")).inner_text("#figures")


def replaced(value, kind, replacement):
    if isinstance(value, kind):
        return replacement
    if isinstance(value, dict):
        return {key: replaced(item, kind, replacement) for key, item in value.items()}
    return (
        [replaced(item, kind, replacement) for item in value] if isinstance(value, list) else value
    )


def test_names_stay_text(show):
    page = show(replaced(sample(), str, HOSTILE))
    assert page.locator("img, main b:not(.figures b)").count() == 0
    assert page.title() == "memshim report"
    assert HOSTILE in page.text_content("#advice")


@pytest.mark.parametrize("kind", [list, int, float, str])
def test_fields_of_the_wrong_type_are_only_unknown(show, kind):
    clean = sample()
    report = replaced(clean, kind, {"a": [None]})
    report.update(schema_version=1, stats=clean["stats"])
    assert "peak allocated" in show(report).inner_text("#figures")
