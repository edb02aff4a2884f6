import contextlib
import gzip
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nova_green.errors import InputError
from nova_green.formats import delimited

FEB_1_S = 1706745600  # 2024-02-01 00:00 UTC


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "t.csv"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return delimited.read_table(path, ("host", "power_w"))

    return read


def column(read, cells, separator=";"):
    return read("\n".join([f"host{separator}power_w", *(f'a{separator}"{cell}"' for cell in cells)]))


@pytest.mark.parametrize(
    "text",
    [
        "host,power_w\na,1200.5\nb,90",
        '\ufeffReport\r\n\r\n"Power (W)" , HOST,\r\n1200.5, "a",\r\n,,\r\n90,b,\r\n',
        "sep=;\rhost;power_w\ra;1.200,5\rb;90\r",
        "host\tpower_w\na\t1,200.5 W\n# a note\nb\t90W",
        "host|power_w\na|1\u202f200,5\n\ufeffHost|Power_W\nb|9E1",
        'host,power_w,power_w,note\na,1200.5,1200.5,"two\nlines"\nb,90,90',
    ],
)
def test_variants_read_alike(read, text):
    table = read(text)
    assert (table.texts("host"), table.numbers("power_w").tolist()) == (["a", "b"], [1200.5, 90])


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["1.234"], ",", [1.234]),
        (["1.234", "0.5"], ";", [1.234, 0.5]),
        (["1.234", "0,5"], ";", [1234, 0.5]),
        (["1,234", "0,5"], ",", [1.234, 0.5]),
        (["1,234", "1,000,000"], ",", [1234, 1e6]),
        (["1'234", "\u22125", "N/A", ""], ",", [1234, -5, math.nan, math.nan]),
    ],
)
def test_numbers(read, cells, separator, values):
    numbers = column(read, cells, separator).numbers("power_w", optional=True)
    assert numbers == pytest.approx(values, nan_ok=True)


def test_another_column_settles_the_decimal_mark(read):
    assert read("host;power_w;load\na;1.234;0,5").numbers("power_w") == [1234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host;power_w\na;1.234", "row 2: power_w is '1.234', but that may be a decimal or thousands"),
        ('host,power_w\na,"1,234"', "row 2: .* decimal or thousands"),
        ("host;power_w\na;1,5\nb;1.5", "row 3: .* other rows have ',' as decimal mark"),
        ("host,power_w\na,1.2 kW", "row 2: .* must be a number"),
        ('host,power_w\n"a\nb",1\nc,inf', "row 4: .* must be a number"),
        ("host,power_w\na,", "row 2: .* must be a number"),
        ("host,power_w\na,1,5", "row 2: 3 fields"),
        ('host,power_w\n"a,1\nb,2\n', "row 2: a quote is not closed"),
        pytest.param(
            'host,power_w\n"a,1\n' + "b,2\n" * 50_000, "row 2: a quote is not closed", id="long quote"
        ),
        ("host,power_w,Power W\na,1,2", "row 1: two different columns are named power_w"),
        ("Title\nhost,watts\na,1", r"row 2: no header .* \(power_w missing\)"),
        ("host,power_w\n", "row 1: no rows"),
        pytest.param("x" * 70_000, "row 1: longer than", id="long line"),
        ("host,power_w".encode("utf-16"), "not UTF-8"),
    ],
)
def test_refusals_name_row_and_cause(read, text, message):
    with pytest.raises(InputError, match=f"t.csv: {message}"):
        read(text).numbers("power_w")


@pytest.mark.parametrize(
    ("cells", "offset_s"),
    [
        ([FEB_1_S], 0),
        ([FEB_1_S * 1000], 0),
        (["2024-02-01T02:00:00+02:00"], 0),
        (["2024-02-01 02:00:00 UTC+2"], 0),
        (["2024/02/01 00:00 UTC"], 0),
        (["1 Feb 2024 1:00 PM"], 13 * 3600),
        (["01.02.2024"], 0),
        (["01/02/2024 00:01", "13/02/2024 00:00"], 60),
        (["2/1/24 12:00 AM", "2/13/24 1:00 AM"], 0),
    ],
)
def test_times(read, cells, offset_s):
    assert column(read, cells).times("power_w")[0] == FEB_1_S + offset_s


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2024"], "row 2: .* day and month could be either way round"),
        (["13/02/2024", "02/14/2024"], "row 3: .* written like the other rows"),
        (["2024-02-01 00:00 CST"], "row 2: .* zone names are ambiguous"),
        (["12:30"], "row 2: .* or a date"),
        (["2024-02-01", ""], "row 3: .* or a date"),
    ],
)
def test_refused_times(read, cells, message):
    with pytest.raises(InputError, match=message):
        column(read, cells).times("power_w")


@pytest.mark.parametrize("limit", ["MAX_TEXT_CHARS", "MAX_CELLS"])
def test_limits_hold_after_decompression(tmp_path, monkeypatch, limit):
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(b"host,power_w\n" + b"a,1\n" * 1000))
    assert len(delimited.read_table(path, ("host",)).lines) == 1000
    monkeypatch.setattr(delimited, limit, 500)
    with pytest.raises(InputError, match="past the limit"):
        delimited.read_table(path, ("host",))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("0129.,;:/-+eTZ '\"\n\r\0", max_size=30), st.sampled_from(["numbers", "times"]))
def test_any_text_gives_finite_values_or_a_message(read, text, reader):
    with contextlib.suppress(InputError):
        assert all(map(math.isfinite, getattr(read("host;power_w\na;" + text), reader)("power_w")))
