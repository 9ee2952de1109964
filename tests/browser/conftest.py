import pytest

from support.ui import CHROMIUM, Ui, chromium

PATIENCE_MILLISECONDS = 45_000


@pytest.fixture(scope="session")
def browser():
    pytest.importorskip("playwright")
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="session")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    return expect


@pytest.fixture
def ui(tmp_path):
    with Ui(tmp_path) as served:
        yield served


@pytest.fixture
def page(browser, ui):
    """The test fails if a script crashes, the security policy is broken or another address is contacted."""
    faults = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MILLISECONDS)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda sent: f"//127.0.0.1:{ui.port}/" in sent.url or faults.append(sent.url))
        page.goto(ui.url)
        yield page
    assert not faults
