import pytest

from zcube.testbed.errors import InputError
from zcube.testbed.io.units import format_rate, format_size, format_time, parse_rate, parse_size


@pytest.mark.parametrize("text", ["400Gbps", "400 Gb/s", "400G", "400gbps", "0.4Tbps", "400 Gbit/s", "4e11bps"])
def test_rates(text):
    assert parse_rate(text) == 400e9


@pytest.mark.parametrize("text", ["400", 400, "400GB", "400GB/s", "400ms", "0Gbps", "-1G", "fast", "1e999G", None])
def test_wrong_rates(text):
    with pytest.raises(InputError):
        parse_rate(text)


def test_nvlink_may_be_given_in_bytes():
    assert parse_rate("450GB/s", bytes_allowed=True) == 3.6e12


@pytest.mark.parametrize(("text", "size"), [("4096", 4096), ("1e9", 10**9), ("1.5 GB", 15 * 10**8), ("2MiB", 2**21)])
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["1Gb", "1Gbps", "0", "1.5", "nan", "1e30"])
def test_wrong_sizes(text):
    with pytest.raises(InputError):
        parse_size(text)


def test_rounding_moves_on_to_the_next_prefix():
    assert format_size(999_999) == "1 MB"
    assert format_time(0.99999) == "1 s"
    assert format_rate(3.2e12) == "3.2 Tb/s"
