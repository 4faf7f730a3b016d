"""One round of scripts/test-differential."""

from differential.run import run


def test_nothing_is_worse_than_directly_under_each_partial_fault(tmp_path):
    counts = run(tmp_path, seed=1)
    assert counts["requests"] > 1000 and counts["watches"] > 20
