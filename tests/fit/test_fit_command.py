import shlex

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
        ("x\n1\n".encode("utf-16"), "--encoding"),
    ],
)
def test_what_cannot_be_read(content, message, fit):
    status, printed = fit(content)
    assert status == 1
    assert message in printed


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
