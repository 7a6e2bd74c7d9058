import pytest

from nas.system.wording import milliseconds_over


@pytest.mark.parametrize(("latency", "limit", "shown"), [(0.24612, 0.15, "0.246"), (0.1504, 0.15, "0.1504")])
def test_a_latency_over_a_limit_never_reads_as_the_limit(latency, limit, shown):
    assert milliseconds_over(latency, limit) == shown
