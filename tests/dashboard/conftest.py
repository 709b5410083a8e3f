import pytest
from playwright.sync_api import expect

from bench.browser import CHROMIUM, chromium
from bench.servers import motecast_server
from tests.support import Remote

expect.set_options(timeout=15_000)


# Playwright runs an event loop for as long as it lives, which must end before other tests start theirs.
@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def own_server(tmp_path_factory):
    with motecast_server("--data-dir", tmp_path_factory.mktemp("dashboard"), "--embeddings", "off") as running:
        yield running


@pytest.fixture
def site(own_server):
    """A server that has no series when a test starts."""
    for series in own_server.client.get("/v1/series", params={"limit": 1000}).json()["series"]:
        Remote(own_server.client, series["id"]).call("DELETE")
    return own_server


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if the page logs an error, bar the statuses named, or calls another origin."""
    contexts, problems = [], []

    def open_page(server, fragment="", refusals=(), **options):
        def note_message(message):
            if message.type == "error" and not any(f"status of {status}" in message.text for status in refusals):
                problems.append(message.text)

        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", note_message)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith(f"{server.url}/") or problems.append(request.url))
        page.goto(f"{server.url}/{fragment}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
