import numpy as np
import pytest
from scipy import stats

from multiarm.inference.homogeneity import ChiSquare, same_rate, same_split
from multiarm.logs.arrays import by_part


@pytest.mark.parametrize("freedom", [1, 2, 10, 1000])
@pytest.mark.parametrize("z", [-3.3, 0, 2, 3.3])
def test_z_has_the_same_tail(freedom, z):
    statistic = stats.chi2.isf(stats.norm.sf(z), freedom)
    assert ChiSquare(statistic, freedom).z == pytest.approx(z, abs=0.15 / freedom**0.5)


def test_both_tests_are_pearsons_on_successes_and_failures():
    random = np.random.default_rng(0)
    part, reward = random.integers(0, 6, 500), random.integers(0, 2, 500)
    table = by_part(part, reward, None)[0]
    expected = stats.chi2_contingency(table)
    assert same_split(table) == pytest.approx((expected.statistic, expected.dof))
    found = same_rate(np.zeros(6, int), table.sum(1), table[:, 1], table[:, 1])
    assert found == pytest.approx((expected.statistic * 499 / 500, expected.dof))
