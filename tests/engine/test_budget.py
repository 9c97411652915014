import math
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epsaudit.budget import Budget


def budget_of(max_calls, batched=False):
    return Budget(SimpleNamespace(startup_seconds=0, batched=batched, calls=0), max_calls, math.inf)


@settings(derandomize=True)
@given(st.integers(1, 10**7), st.integers(1, 10**9), st.booleans(), st.integers(1, 8))
def test_jobs_add_up_and_are_even(calls, spare, batched, least):
    sizes = budget_of(calls + spare, batched).split(calls, least)
    assert sum(sizes) == calls
    assert 1 <= min(sizes) >= max(sizes) - 1
    assert len(sizes) >= min(least, calls)


@pytest.mark.parametrize("max_calls", [30_000, 10**6, 10**8])
def test_a_final_round_has_jobs_for_many_workers(max_calls):
    assert len(budget_of(max_calls).split(max_calls // 40)) >= 16


def test_batches_are_not_made_small_for_the_workers():
    assert len(budget_of(30_000, batched=True).split(750)) == 2
