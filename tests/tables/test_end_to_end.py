from tests.support import motecast


def test_a_posted_table_reports_its_bad_row(client, series):
    body = "t;y;temp\n01/02/2024;1,5;3\n02/02/2024;lots;4\n03/02/2024;2,5;5\n"
    url, headers = f"{series.url}/observations?date_order=dmy", {"content-type": "text/csv"}
    receipt = client.post(url, content=body, headers=headers).json()
    assert [row["index"] for row in receipt["rejected"]] == [1]
    history = series.history()
    assert (history["t"][1], history["y"], history["x"]) == ("2024-02-03T00:00:00Z", [1.5, 2.5], {"temp": [3, 5]})


def test_forecast_takes_the_future_from_the_file(tmp_path):
    rows = (f"2024-01-{day:02},{day if day < 21 else ''},{day % 2}" for day in range(1, 23))
    (path := tmp_path / "a.csv").write_text("\n".join(["ds,a,a:promo", "never,1,1", *rows]))
    done = motecast("forecast", path, "--horizon", 2)
    assert [line.split(",")[2] for line in done.stdout.splitlines()] == ["ds", "2024-01-21", "2024-01-22"]
    assert "Left out line 2" in done.stderr
    assert "No future" not in done.stderr
    assert "'promo' has no value for 2024-01-23" in motecast("forecast", path, "--horizon", 3, status=1).stderr
