from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.support import READ_KEY, WRITE_KEY, Remote

TABLE = {"name": "dropped.csv", "mimeType": "text/csv", "buffer": b"ds,dropped\n2025-01-01,1\n2025-01-02,2\n"}


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Open").click()


def test_the_dashboard_asks_for_a_key_and_works_with_it(keyed_server, visit):
    Remote(keyed_server.client, "behind-a-key").post(range(60))
    page = visit(keyed_server, "#/series?id=behind-a-key", refusals=(401, 403))
    enter(page, "wrong")
    expect(page.get_by_text("does not know that key")).to_be_visible()
    enter(page, READ_KEY)
    expect(page.locator("canvas").first).to_be_visible()

    page.reload()
    page.get_by_role("link", name="Add data").click()
    page.locator("input[type=file]").set_input_files(TABLE)
    expect(page.get_by_role("status")).to_contain_text("may only read")

    page.get_by_role("link", name="Forget key").click()
    enter(page, WRITE_KEY)
    page.get_by_role("link", name="Add data").click()
    page.locator("input[type=file]").set_input_files(TABLE)
    expect(page.get_by_role("status")).to_contain_text("2 rows accepted")
    assert WRITE_KEY not in page.url + page.content()


@pytest.fixture
def other_site():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("content-type", "text/html")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_page_on_another_origin_cannot_write_to_a_keyless_server(browser, site, other_site):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(other_site)
        body = '{"observations": [{"t": 1735689600, "y": 1}]}'
        with page.expect_response(url := f"{site.url}/v1/series/forged/observations") as answer:
            page.evaluate("([url, body]) => void fetch(url, {method: 'POST', mode: 'no-cors', body})", [url, body])
        assert answer.value.status == 403
    Remote(site.client, "forged").summary(status=404)
