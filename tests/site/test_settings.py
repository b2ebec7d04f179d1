import pytest

from shoal_site.settings import _number


@pytest.mark.parametrize("text", ["1y", "2 weeks", "1,000", "-1", "never", "nan"])
def test_a_time_to_keep_is_never_guessed(monkeypatch, text):
    monkeypatch.setenv("SHOAL_KEEP_HISTORY", text)
    with pytest.raises(SystemExit, match="SHOAL_KEEP_HISTORY must be a plain number"):
        _number("SHOAL_KEEP_HISTORY", 90)


@pytest.mark.parametrize(("text", "days"), [("", 90), ("0", 0), ("0.5", 0.5), ("1e6", 10**6)])
def test_numbers_are_read_as_written(monkeypatch, text, days):
    monkeypatch.setenv("SHOAL_KEEP_HISTORY", text)
    assert _number("SHOAL_KEEP_HISTORY", 90) == days
