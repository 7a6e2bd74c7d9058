from dataclasses import replace

import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.stubs import simulate, stub_ladder, stub_settings
from nas.reporting.contents import make_report
from nas.reporting.page import render
from search_spaces.space import load_space
from tests.conftest import OFFLINE, require_program
from tests.reporting.made_up import with_errors


@pytest.fixture(scope="session")
def connectivity():
    return simulate(stub_settings(load_space("connectivity")), 30)


@pytest.fixture(scope="session")
def few(connectivity):
    """Trial 4 has the lowest error. Trial 5 is cheaper and close enough, and trials 6 and 7 are cheaper but worse."""
    errors = {0: 10, 1: 20, 2: 20, 3: 20, 4: 6, 5: 8, 6: 12, 7: 30}
    return with_errors(replace(connectivity, attempts=connectivity.attempts[:8]), errors)


@pytest.fixture(scope="session")
def ladder():
    return simulate(stub_settings(load_space("compact"), **stub_ladder(1, 4, 16)), 40)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)  # As long as for an action: the other tests keep the machine busy.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_program("chromium"), args=OFFLINE)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a study's report, or HTML. The test fails on any console error or network request."""
    trouble, pages = [], []

    def show(shown, width=1280, **options):
        pages.append(
            page := browser.new_page(viewport={"width": width, "height": 800}, reduced_motion="reduce", **options)
        )
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda each: each.url.startswith(("file:", "data:", "blob:")) or trouble.append(each.url))
        (path := tmp_path / "page.html").write_text(shown if isinstance(shown, str) else render(make_report(shown)))
        page.goto(path.as_uri())
        return settled(page)

    yield show
    for page in pages:
        page.close()
    assert trouble == []


def settled(page):
    """Plots are drawn, and tables laid out, in the frames after a change."""
    for _ in range(3):
        page.evaluate("() => new Promise(requestAnimationFrame)")
    return page
