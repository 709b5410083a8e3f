import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from motecast.service.errors import InvalidError
from motecast.service.series.delivery import tag_of
from motecast.service.tables.options import TableOptions
from motecast.service.tables.reader import read_body_table, read_table
from motecast.service.tables.writer import history_lines, write_csv


def times_of(series):
    return pd.to_datetime(series.history.stamps, unit="us").tolist()


def values_of(table):
    return {each.id: [None if y != y else y for y in each.history.targets[""].tolist()] for each in table.series}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("13/02/2024", "2024-02-13"),
        ("2/13/24 12:30 AM", "2024-02-13 00:30"),
        ("01.02.2024 17:05:09", "2024-02-01 17:05:09"),
        ("Tue 13th February 2024 3 PM", "2024-02-13 15:00"),
        ("Feb-24", "2024-02-01"),
        ("2024", "2024-01-01"),
        ("20240213", "2024-02-13"),
        ("1767225600000", "2026-01-01"),
        ("45335.5", "2024-02-13 12:00"),
        ("Q3 2024", "2024-07-01"),
        ("2025-W01", "2024-12-30"),
        ("2024/02/13 10:00 +01:00", "2024-02-13 09:00"),
    ],
)
def test_times(read, written, meant):
    assert times_of(read(f"When,y\n{written},1\n").series[0]) == [pd.Timestamp(meant)]


@pytest.mark.parametrize(
    ("written", "meant"),
    [("1.234,5 €", 1234.5), ("$1,234.50", 1234.5), ("12,5%", 12.5), ("(3)", -3), ("1 234", 1234), ("#N/A", None)],
)
def test_numbers(read, written, meant):
    assert values_of(read(f"ds;y\n2024-01-01;1\n2024-01-02;{written}\n2024-01-03;3\n")) == {"y": [1, meant, 3]}


@pytest.mark.parametrize("seed", range(40))
def test_a_file_saved_any_way_reads_as_the_clean_one(read, seed):
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    times = pd.date_range("2024-01-10", periods=30, freq="7h")
    clean = pd.DataFrame({"00123": rng.integers(1, 10**6, 30) / 100, "NA": rng.normal(size=30).round(2)}, times)
    table = clean.reset_index(names=pick("ds", "Date"))
    if pick(True, False):
        table = table.melt(table.columns[0], var_name=pick("unique_id", "ID"), value_name=pick("y", "Y"))
    separator = pick(",", ";", "\t")
    lines = (
        table[:: pick(1, -1)]
        .to_csv(
            sep=separator,
            index=pick(True, False),
            decimal=pick(".", ","),
            date_format=pick("%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %Y %H:%M"),
        )
        .splitlines()
    )
    lines.insert(rng.integers(1, 30), "")
    lines = [*pick([], ["Sales report", ""], [f"sep={separator}"]), *lines, *pick([], ["Made by the till"])]
    found = read(pick("", "\ufeff") + pick("\n", "\r\n").join(lines))
    assert (values_of(found), found.rejections) == (clean.to_dict("list"), [])
    assert all(times_of(series) == times.tolist() for series in found.series)


@pytest.mark.parametrize(
    ("content", "message", "options", "meant"),
    [
        ("ds,y\n01/02/2024,1\n", "line 2: '01/02/2024'.*--date-order", {"date_order": "dmy"}, {"y": [1]}),
        ("ds;y\n2024-01-01;1.234\n", "line 2: y is '1.234'.*--decimal", {"decimal": "comma"}, {"y": [1234]}),
        ("2024-01-01,1\n2024-01-02,2\n", "line 1.*--column-names", {"column_names": "ds,a"}, {"a": [1, 2]}),
        ("ds,a,a\n2024-01-01,1,2\n", "both named", {"column_names": "ds,a,b", "header_line": 1}, {"a": [1], "b": [2]}),
        ("id,ds,a,b\nx,2024-01-01,1,2\n", "--value-column", {"value_column": "b"}, {"x": [2]}),
        ("s,ds,n\nx,2024-01-01,1\nz,2024-01-01,2\n", "--id-column s", {"id_column": "s"}, {"x": [1], "z": [2]}),
        ("ds,café\n2024-01-01,1\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, {"café": [1]}),
    ],
)
def test_a_doubt_names_the_option_that_settles_it(read, content, message, options, meant):
    with pytest.raises(InvalidError, match=message):
        read(content)
    assert values_of(read(content, **options)) == meant


def test_a_bad_row_costs_no_other(read):
    rows = ["2024-01-01,1", "", "soon,2", "2024-01-03,x", "2024-01-04,4,4", '2024-01-05,"5', "2024-01-06,6", "Total,9"]
    table = read("\n".join(["ds,y", *rows]))
    assert values_of(table) == {"y": [1, 6]}
    assert [reason.split(":")[0] for _, reason in table.rejections] == ["line 4", "line 5", "line 6", "line 7"]
    assert "Skipped: line 9 ('Total')" in table.understood.lines()


def test_ids_that_look_alike(read):
    table = read("id,ds,y\ncaf\u00e9,2024-01-01,1\ncafe\u0301 ,2024-01-02,2\nCaf\u00e9,2024-01-03,3\n")
    assert values_of(table) == {"café": [1, 2], "Café": [3]}
    assert table.warnings() == ["Kept apart from ids that differ only in letter case: café."]


def test_covariates_and_their_future(read):
    content = "unique_id,ds,y,open,sky\na,2024-01-01,1,yes,sun\na,2024-01-02,2,No,rain\na,2024-01-03,,yes,sun\n"
    (series,) = read(content).series
    assert series.history.covariates["open"].values.tolist() == [1, 0]
    assert series.history.covariates["sky"].levels == ("sun", "rain")
    assert series.future.values == {"open": [1], "sky": ["sun"]}
    for options in ({"covariates": "none"}, {"value_column": "y"}):
        assert read(content, **options).understood.roles["ignored"] == ["open", "sky"]


def test_wide_files_with_covariates_and_several_targets(read):
    content = "ds,a,a:temp,b,promo\n2024-01-01,1,7,,0\n2024-01-02,,8,5,1\n2024-01-03,3,9,6,0\n"
    table = read(content, covariates="promo")
    assert values_of(table) == {"a": [1, None, 3], "b": [5, 6]}
    assert [set(each.history.covariates) for each in table.series] == [{"temp", "promo"}, {"promo"}]
    (joint,) = read(content, covariates="promo", multivariate=True).series
    assert (joint.id, list(joint.history.targets)) == ("shop", ["a", "b"])


def test_a_till_export(read):
    content = "Date,Time,Receipt,Qty\n13/01/2024,9:05,r1,2\n13/01/2024,17:30,r2,1\n"
    (series,) = read(content, event_id_column="receipt").series
    assert times_of(series) == [pd.Timestamp("2024-01-13 09:05"), pd.Timestamp("2024-01-13 17:30")]
    assert series.history.tags.tolist() == [tag_of(True, "r1"), tag_of(True, "r2")]


def test_parquet_and_workbooks(tmp_path):
    frame = pd.DataFrame({"007": [1.234, 5.678]}, pd.date_range("2024-01-01", periods=2, freq="h"))
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        (frame * 2).to_excel(book, sheet_name="plan")
        frame.to_excel(book, sheet_name="real", startrow=2, startcol=1)
    with pytest.raises(InvalidError, match="--sheet NAME, one of plan, real"):
        read_table(tmp_path / "a.xlsx", TableOptions())
    for name in ("a.parquet", "a.xlsx"):
        table = read_table(tmp_path / name, TableOptions(sheet="real"))
        assert (values_of(table), times_of(table.series[0])) == ({"007": [1.234, 5.678]}, frame.index.tolist())


@pytest.mark.parametrize("name", ["=1+1", "'=x", "-3", "@a", " a ", "00123", "NA", 'a,"b"', "'tis", "e\u0301"])
def test_an_exported_history_reads_back(read, name):
    text, values = io.StringIO(), [0.1 + 0.2, None, -1e-30]
    write_csv(history_lines(name, {"t": [f"2024-01-0{i}T00:00:00Z" for i in "123"], "y": values, "x": {}}), text)
    assert text.getvalue().splitlines()[1][0] not in "=+-@ "
    assert values_of(read(text.getvalue())) == {name: values}


def test_a_request_hears_of_query_parameters_and_keeps_its_nulls():
    with pytest.raises(InvalidError, match="date_order=dmy or date_order=mdy"):
        read_body_table(b"t,y\n01/02/2024,1\n", TableOptions(), "a")
    assert values_of(read_body_table(b"t,y\n2024-01-01,\n", TableOptions(), "a")) == {"a": [None]}


def test_reading_loads_neither_torch_nor_numba():
    script = "import sys, motecast.service.cli.reading, motecast.service.tables.checks; print(*sys.modules)"
    assert not {"torch", "numba"} & set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_several_columns_make_an_id_and_blanks_among_marks_mean_none(read):
    rows = [
        f"{store},007,2024-01-{day:02},1,{'x' * (day % 5 == 0)}" for store in ("Leeds", "York") for day in range(1, 21)
    ]
    options = {"id_column": "Store,SKU", "value_column": "Qty", "covariates": "Promo"}
    leeds, york = read("\n".join(["Store,SKU,Date,Qty,Promo", *rows]), **options).series
    assert (leeds.id, york.id) == ("Leeds/007", "York/007")
    assert york.history.covariates["Promo"].listed()[:5] == ["none"] * 4 + ["x"]
