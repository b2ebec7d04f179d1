import datetime

import pytest

from shoal.errors import UsageError
from shoal.protocol.options import parse_options, parse_size
from shoal.protocol.parameters import read_signature


def bound(declaration, value):
    return read_signature(f"def main(sc, {declaration}): ...", "job.py").bind({"x": value})["x"]


@pytest.mark.parametrize(
    ("declaration", "given", "expected"),
    [
        ("x: str", "007", "007"),
        ("x: int", " 1_000", 1000),
        ("x: float", 2, 2.0),
        ("x: bool", "No", False),
        ("x: bool", "TRUE", True),
        ("x: datetime.date", "2030-01-31", datetime.date(2030, 1, 31)),
        ("x: datetime", "2030-01-31 08:00", datetime.datetime(2030, 1, 31, 8)),
        ("x: list[int]", "1, 2", [1, 2]),
        ("x: list[str]", '["a,b"]', ["a,b"]),
        ("x: List[float]", ["1", 2], [1.0, 2.0]),
        ("x: Literal['a', 3]", "3", 3),
        ("x: Optional[int]", "", None),
        ("x: 'int | None'", "4", 4),
        ("x=5", "6", 6),
        ("*, x", "6", "6"),
    ],
)
def test_values_get_the_type_that_main_declares(declaration, given, expected):
    value = bound(declaration, given)
    assert (value, type(value)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("declaration", "given"),
    [
        ("x: int", "1.5"),
        ("x: int", True),
        ("x: int", None),
        ("x: str", 5),
        ("x: bool", "maybe"),
        ("x: date", "01/02/2030"),
        ("x: list[int]", "1,two"),
        ("x: Literal['a', 'b']", "c"),
    ],
)
def test_an_ill_typed_value_is_refused_by_name(declaration, given):
    with pytest.raises(UsageError, match="parameter x must be"):
        bound(declaration, given)


def test_the_program_is_parsed_and_never_run():
    signature = read_signature(
        'raise SystemExit\ndef main(sc, n: int = exit()):\n "Do it."', "a.py"
    )
    assert (signature.summary, signature.bind({})) == ("Do it.", {})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1", "needs a function"),
        ("sc = shoal.connect()", "is run with python"),
        ("def main(): ...", "needs a function"),
        ("def main(sc): ...\nreturn", "line 2: SyntaxError"),
        ("x = " + "-" * 100_000 + "1", "not valid Python"),
    ],
    ids=["no main", "script", "no sc", "compile error", "too deep"],
)
def test_a_file_that_is_no_job_is_refused(source, cause):
    with pytest.raises(UsageError, match=cause):
        read_signature(source, "job.py")


def test_sizes_and_options_are_read_as_people_type_them():
    assert [parse_size(text) for text in ("512", "2k", "1.5 GiB")] == [512, 2048, 3 << 29]
    options = parse_options({"memory": "2GB", "retries": "0", "timeout": "1.5"})
    assert (options.memory, options.retries, options.timeout) == (2 << 30, 0, 1.5)
    for bad in ({"memory": "lots"}, {"cpus": 0}, {"timezone": "Mars/Olympus"}):
        with pytest.raises(UsageError, match="|".join([*bad, "size"])):
            parse_options(bad)
