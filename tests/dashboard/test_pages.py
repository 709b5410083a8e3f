import re
import time

import numpy as np
from playwright.sync_api import expect

from tests.support import HOUR, START, Remote, daily_cycle

MARKUP = """<img src=x onerror="alert(1)">/é?a=1&b#%20'"""


def post_until_now(series, values, **covariates):
    series.post(values, first=(int(time.time()) - START) // HOUR - len(values) + 1, **covariates)


def drop(page, name, text):
    files = page.evaluate_handle(
        """([name, text]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([text], name));
            return transfer;
        }""",
        [name, text],
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})


def picture_of(page):
    return page.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")


def test_the_page_has_a_strict_policy_and_only_its_own_files_are_served(site):
    policy = site.client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy
    script = site.client.get("/dashboard/main.js")
    assert site.client.get("/dashboard/main.js", headers={"If-None-Match": script.headers["etag"]}).status_code == 304
    assert "MIT" in site.client.get("/dashboard/vendor/uPlot.LICENSE").text
    for name in ("routes.py", "..%2Froutes.py", "vendor", ""):
        assert site.client.get(f"/dashboard/{name}").status_code == 404


def test_an_empty_server_shows_how_to_post_and_then_its_first_series(site, visit):
    page = visit(site)
    expect(page.get_by_role("heading", name="No series yet")).to_be_visible()
    expect(page.locator("#demo")).to_be_hidden()
    url, body = re.fullmatch(r"curl (\S+) .*-d '(.*)'", page.locator("pre").inner_text(), re.DOTALL).groups()
    assert site.client.post(url, content=body).json()["accepted"] == 2
    page.get_by_role("link", name="sales").click()
    expect(page.locator(".verdict")).to_contain_text("Too early to tell")
    expect(page.locator("canvas")).to_have_count(3)


def test_a_dropped_file_gets_its_error_or_its_receipt(site, visit):
    page = visit(site, refusals=[422])
    expect(page.locator(".drop")).to_be_visible()
    table = "day,tea\n01/02/2026,3\n02/02/2026,4\n03/02/2026,5\n"
    drop(page, "tea.csv", "just some words")
    expect(page.locator(".notice.bad", has_text="tea.csv")).to_be_visible()
    page.get_by_label("Options").fill("date_order=dmy")
    drop(page, "tea.csv", table)
    expect(page.get_by_role("status")).to_contain_text("tea.csv: 3 rows accepted.")
    assert Remote(site.client, "tea").summary()["newest"].startswith("2026-02-03")
    page.locator("input[type=file]").set_input_files({"name": "b.csv", "mimeType": "", "buffer": table.encode()})
    expect(page.get_by_role("status")).to_contain_text("0 rows accepted, 3 already there")
    page.get_by_role("link", name="See the series").click()
    expect(page.locator("td.id")).to_have_text(["tea"])


def test_markup_in_ids_and_names_stays_text_and_each_target_has_its_chart(site, visit):
    rng = np.random.default_rng(0)
    rows = [{"<b>a</b>": y, "<i>b</i>": -y} for y in daily_cycle(60, rng)]
    Remote(site.client, MARKUP).post(rows, **{"<u>x</u>": rng.random(60)})
    page = visit(site)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator(".beliefs")).to_contain_text("<u>x</u>")
    with page.expect_response(re.compile(r"timeline.*target=%3Ci%3Eb")):
        first = picture_of(page)
        page.get_by_label("Target").select_option("<i>b</i>")
    page.reload()
    expect(page.get_by_label("Target")).to_have_value("<i>b</i>")
    assert picture_of(page) != first
    assert page.locator("main :is(img, b, u, i:not([class]))").count() == 0


def test_the_fleet_is_worst_first_and_can_be_paged_filtered_and_searched(site, visit):
    ids = [f"young-{number:02}" for number in range(55)]
    site.client.post("/v1/observations", json={"id": ids, "t": [START] * 55, "y": [1] * 55}).raise_for_status()
    Remote(site.client, "z-stopped").post(daily_cycle(100, np.random.default_rng(0)))
    page = visit(site)
    rows = page.locator("td.id")
    expect(rows).to_have_count(50)
    expect(rows.first).to_have_text("z-stopped")
    first_page = rows.all_inner_texts()
    page.get_by_role("button", name="Next").click()
    expect(rows).to_have_count(6)
    assert sorted(first_page + rows.all_inner_texts()) == [*ids, "z-stopped"]
    page.get_by_role("button", name="stale").click()
    expect(rows).to_have_text(["z-stopped"])
    page.get_by_role("searchbox").fill("young-54")
    expect(page.get_by_text("No series matches.")).to_be_visible()
    page.get_by_role("button", name="stale").click()
    expect(rows).to_have_text(["young-54"])


def test_a_series_puts_its_verdict_first_and_shows_a_change_as_it_arrives(site, visit):
    series, values = Remote(site.client, "load"), daily_cycle(330, np.random.default_rng(0))
    series.post(values[:300])
    page = visit(site, "#/series?id=load")
    titles = ["The forecasts have held", "History and forecast", "Events", "Calibration", "Inside the filter"]
    expect(page.locator("h2")).to_contain_text(titles)
    expect(page.locator(".events")).to_be_attached()
    coverage = series.drift()["track_record"]["one_step"]["coverage"]
    expect(page.locator(".scores .figure").first).to_have_text(f"{coverage:.0%}")

    before, asked = picture_of(page), []
    page.on("request", lambda request: asked.append(request.url))
    page.wait_for_event("requestfinished", lambda request: request.url.endswith("/drift"))
    page.wait_for_timeout(200)
    assert not any("timeline" in url for url in asked)

    series.post(values[300:] + 40, first=300)
    expect(page.locator(".events")).to_contain_text(series.drift()["events"][0]["text"])
    assert picture_of(page) != before
    page.locator(".u-over").first.hover()
    expect(page.locator(".readout").first).to_contain_text("expected")


def test_both_views_fit_a_phone_in_the_dark(site, visit):
    post_until_now(Remote(site.client, "long" * 40), daily_cycle(100, np.random.default_rng(0)))
    page = visit(site, viewport={"width": 360, "height": 740}, color_scheme="dark")
    overflow = "document.documentElement.scrollWidth - innerWidth"
    expect(page.locator("td.skill")).to_be_in_viewport(ratio=1)
    assert page.evaluate(overflow) <= 0
    page.locator("td.id a").click()
    expect(page.locator("canvas")).to_have_count(3)
    assert page.evaluate(overflow) <= 0
    assert 280 < page.locator("canvas").first.bounding_box()["width"] < 360
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_an_unknown_series_and_one_without_points_are_explained(site, visit):
    page = visit(site, "#/series?id=later", refusals=[404])
    series = Remote(site.client, "later")
    expect(page.get_by_role("alert")).to_have_text(series.drift(404)["detail"])
    series.configure(freq="h")
    expect(page.locator(".verdict")).to_contain_text("Too early to tell")
    expect(page.get_by_role("alert")).to_be_hidden()
