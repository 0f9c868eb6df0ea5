import pytest

from tests.engine import fuzz


@pytest.mark.parametrize("check", fuzz.CHECKS)
def test_random_sheets(check):
    for seed in range(60):
        fuzz.run(check, seed)
