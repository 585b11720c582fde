import shlex
from contextlib import nullcontext

import pandas as pd
import pytest
from fit.datasets import BEETLES, REMISSION

from symfisher.cli import main

# The mean is 2.5 and the standard error of the rate is 0.2.
RATE = "lam       0.4         0.2"


@pytest.fixture
def fit(tmp_path, capsys):
    def run(content, options="exponential"):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        status = main(["fit", str(path), *shlex.split(options)])
        return status, "".join(capsys.readouterr())

    return run


def as_csv(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        "x\n1.5\n2.5\n2\n4\n",
        "1.5\n2.5\n2\n4",
        "\nx\n1.5\n2.5\n2\n4\n\n\n",
        "x\r\r\n1.5\r\r\n2.5\r\r\n2\r\r\n4\r\r\n",
        "wait\n1,5\n2,5\n2\n4\n",
        "\ufeffx,id\r\n1.5,a\r\n2.5,b\r\n2,c\r\n4,d\r\n",
        "id;x\na;1,5\nb;2,5\nc;2\nd;4\n",
        "id\tx\na\t1.5\nb\t2.5\nc\t2\nd\t4\n",
        'Waiting times, 2020\n\nid, x\n,\na,"1,5"\nb,"2,5"\n\nc,2\nd,4\n,\n',
        "ID,X\na,1.5\nb,2.5\nc,2\nd,4\n",
        "X,x\n9,1.5\n9,2.5\n9,2\n9,4\n",
        "rating,x\nlow,1.5\naverage,2.5\nhigh,2\naverage,4\n",
        "rating,x\nAverage,1.5\nGood,2.5\nAverage,2\nPoor,4\n",
        "dx,x\nAML,1.5\nCML,2.5\nAML,2\nALL,4\n",
        "film,x\nUp,2.5\nTotal Recall,1.5\nJaws,2\nBig,4\n",
        "(mm)\n1\n3\n2\n4\n",
        ".x\n1\n3\n2\n4\n",
        "x\n1,5\n1,5\n2,5\n4,5\n",
        "x;y\n1,125;0,5\n3,875;1\n2,125;1\n2,875;1\n",
        'x,"weight\n(kg)"\n1,1\n3,1\n2,1\n4,1\n',
        "hip,x\ntotal,1.5\npartial,2.5\ntotal,2\npartial,4\n",
        'x,note\n1.5,"two\nlines, even"\n2.5,\n2,5" nail\n4,\n',
        # R's write.csv, write.csv2, and write.table with commas and with tabs
        '"","wait"\n"1",1.5\n"2",2.5\n"3",2\n"4",4\n',
        '"";"wait"\n"1";1,5\n"2";2,5\n"3";2\n"4";4\n',
        '"wait"\n"1",1.5\n"2",2.5\n"3",2\n"4",4\n',
        '"id"\t"x"\n"1"\t"a"\t1.5\n"2"\t"b"\t2.5\n"3"\t"c"\t2\n"4"\t"d"\t4\n',
    ],
)
def test_as_spreadsheets_save_it(content, fit):
    status, printed = fit(content)
    assert status == 0
    assert RATE in printed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,id\n1,a\n,b\n", "x is missing in line 3"),
        ("title\n\nx\n1\nNA\n", 'x is "NA" in line 5'),
        ("x,id\n1,a\n\n-2,b\n", "x = -2 in line 4"),
        ("wait\n1\n\n2\n", "wait is missing in line 3"),
        ('x\n1\n2\n""\n3\n', "x is missing in line 4"),
        ("id,x\na,1,5\n", "line 2 has 3"),
        ("id;x\na;1.500\nb;900\n", "--decimal"),
        ("id;x\na;1,5\nb;2.5\n", 'x is "2.5" in line 3'),
        ("id,x\na,1\nb,2\nTotal,3\n", "Line 4 looks like a summary"),
        ("Survey\n\nwait\n1\n2\n", '--column "wait"'),
        ("a,b\n1,2\n", "--column"),
        ("x,x\n1,2\n", "Two columns"),
        ('x\n1\n2\n""\n', "x is missing in line 4"),
        ('x,note\n1,a\n3,"5 inch\n10,d\n', "Line 3 is not CSV"),
        ('x,note\n1,a\n2,"\n3,"\n4,b\n', "quote in line 3 stays open until line 4"),
        ('"wait"\n"1" 1.5\n', "Line 2 is not CSV"),
        ("1 2 3 4 5\n9\n", "could be a header or a value"),
        ("NA\n1\n2\n", "could be a header or a value"),
        ("a,1\nid,x\nc,3\n", "Line 1 looks like an observation"),
        ("0,120\n1,135\n", "no header"),
        ("id,site,x\n1,a,1\n2,b,2\n,Total,3\n", "Line 4 looks like a summary"),
        ("id,x\na,1\nb,2\nSum,3\nc,4\nd,5\nSum,9\n", "Line 4 looks like a summary"),
        ("id,x\na,1\nb,2\nd,2\nMean,1.67\nSD,0.58\n", "Line 5 looks like a summary"),
        ("id,x\na,1\nb,2\nTotal of 2020,3\n", "Line 4 looks like a summary"),
        ("x\ty\n1.250\t0,5\n750\t1,5\n", 'x is "1.250" in line 2'),
        ("x\n1.250\n750\n", "--decimal"),
        ("date;x\n1.10;1.251\n2.10;2.500\n", "--decimal"),
        ("date\tx\n1.10\t1.250\n3.10\t750\n", "--decimal"),
        ('x,codes\n"1,250","1,2"\n"2,500","3"\n750,4\n', "--decimal"),
        ("x\n0,120\n2,150\n3,128\n", '"row,x"'),
        ("x\n7,120\n2,150\n3,128\n", '"row,x"'),
        ("x\n0,12\n1,15\n2,12\n0,14\n", '"row,x"'),
        ('x,"note\n1,a\n2,b"\n3,c\n5,d\n', "quote in line 1 stays open until line 3"),
        ('x,"note\n1,a"\n3,c\n', "quote in line 1 stays open until line 2"),
        ("x,\n1,\n,\n3,\n5,\n", "x is missing in line 3"),
        (",x\n,1\n,\n,3\n,5\n", "x is missing in line 3"),
        ("#N/A\n1\n2\n", "could be a header or a value"),
        ("x\n1\n".encode("utf-16"), "--encoding"),
    ],
)
def test_what_cannot_be_read(content, message, fit):
    status, printed = fit(content)
    assert status == 1
    assert message in printed


@pytest.mark.parametrize(
    "rows",
    [
        "a,1 b,2 c,3 d,3 Mean,2.3 SD,0.96",
        "Mean,3 a,1 b,2 c,6",
        "Total,3 a,1 a,2 Total,9 b,4 b,5",
        "total,3 a,1 a,2 total,9 b,4 b,5",
        "men,4 women,6 Total,5.1 men,3 women,7 Total,5.2",
        "a,1 a,2 a_Average,1.5 b,4 b,5 b_Average,4.5 Grand_Average,3",
        "a,1 a,2 Average,1.5 SD,0.7 b,4 b,5 Average,4.5 SD,0.7",
        "a,1 b,2 c,3 d,3 Average_weight,2.3 SD,0.96",
        "a,1 b,2 c,6 Mean_value,3",
        "a,1 b,2 c,6 Avg,3",
        "a,1.4 b,2.4 c,3.4 Total_sales,7.3 Tax,1",
        "a,1 b,2 ALL,3",
        "a,1 b,2 All,1.4",
        "count,4 mean,133.25 std,12.7 min,120",
    ],
)
def test_summaries_are_refused(rows, fit):
    status, printed = fit("id,x\n" + rows.replace(" ", "\n").replace("_", " "))
    assert status == 1
    assert "looks like a summary" in printed


def test_a_first_0_among_whole_numbers_is_a_value(fit):
    printed = fit("0\n1\n1\n0\n1\n", "bernoulli")[1]
    assert printed.startswith("Read 5 rows: x from the only column.")
    assert "p       0.6" in printed


def test_reading_shows_progress(fit, monkeypatch):
    monkeypatch.setattr("symfisher.cli.fit.progress", lambda stage: nullcontext(print(stage)))
    assert fit("x\n1\n4\n")[1].startswith("reading the file")


@pytest.mark.parametrize("name", ["x", "wait", None])
@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}, {"quoting": 1}]
)
def test_as_pandas_writes_it(name, options, fit):
    assert RATE in fit(pd.Series([1, 3, 2, 4], name=name).to_csv(**options))[1]


def test_the_output_names_the_columns_and_counts_the_rows(fit):
    printed = fit("X,Wait\n3,1\n1,7\n", "exponential --column wait --weights X")[1]
    assert printed.startswith('Read 2 rows: x from column "Wait", weights from column "X".')
    assert RATE in printed
    printed = fit("\ufeffTRUE\nFALSE\nFALSE\nFALSE\nTRUE\n", "bernoulli --encoding utf-8")[1]
    assert printed.startswith("Read 5 rows: x from the only column.")
    assert "p       0.4" in printed


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("0\n1.5\n2.5\n2.0\n4.0\n", '--column "0"'),
        ("Survey\n\nwait\n1\n4\n", '--column "wait"'),
        ("x\n1,0\n2,0\n3,0\n4,0\n", '--decimal ","'),
        ("id;x\na;1.500\nb;3.500\n", '--decimal "."'),
    ],
)
def test_the_advice_for_two_readings_works(content, advice, fit):
    assert advice in fit(content)[1]
    assert "lam       0.4 " in fit(content, f"exponential {advice}")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--column wiat", "no header that names wiat"),
        ("--column wait --column x=wait", "second source"),
        ("--column lam=wait", "lam is a parameter"),
        ("--at T=2", "T, which is no known symbol"),
        ("--at T=2 --target 1/lam", "no target uses it"),
        ("--target T/lam", "with the values in --at"),
    ],
)
def test_no_option_is_ignored(options, message, fit):
    status, printed = fit("wait\n1\n4\n", f"exponential {options}")
    assert status
    assert message in printed


def test_one_column_does_not_serve_two_symbols_by_its_capitals(fit):
    options = "--mean a*X --over x --cov 1 --params a --given X"
    assert "no header that names x" in fit("X,id\n1,a\n2,b\n", options)[1]


def test_options_settle_an_ambiguous_file(fit):
    content = "wait;count\n1,500;2\n3,500;2\n".encode("utf-16")
    options = "exponential --column wait --weights count --decimal , --encoding utf-16"
    assert RATE in fit(content, options)[1]


def test_censoring_and_a_target(fit):
    options = "weibull --event event --target 'T/lam' --at T=2 --level 0.9 --start k=1"
    status, printed = fit(as_csv(REMISSION), options)
    assert status == 0
    assert all(part in printed for part in ("1.35373", "0.376877", "0.0592327", "90% lower"))


def test_covariates(fit):
    options = (
        "--loglik 'y*(a + b*dose) - n*log(1 + exp(a + b*dose))' --over 'y in 0..n' --params a,b "
        "--given 'dose, n in 1..oo' --column dose=x --information expected"
    )
    printed = fit(as_csv(BEETLES), options)[1]
    assert all(part in printed for part in ("34.2703", "2.91214", "expected information"))


def test_an_adjusted_fit(fit):
    status, output = fit("x\n1.5\n2.5\n2\n4\n", "exponential --adjust mean")
    assert status == 0
    assert "Mean-adjusted fit to 4 observations" in output
    assert "lam       0.3        0.15" in output
