import pandas as pd
import pytest

from rl_details import stats


def test_two_series_pair_by_their_index():
    x, y = pd.Series([11.0, 22, 33, 41]), pd.Series([9.0, 19, 30, 39])
    assert stats.paired_difference(x, y[::-1]) == stats.paired_difference(x.values, y.values)
    assert stats.seeds_needed(x, y[::-1], gap=1) == stats.seeds_needed(x.values, y.values, gap=1)


def test_rows_of_one_table_pair_by_position_and_a_partial_overlap_is_refused():
    scores = pd.Series([11.0, 22, 33, 9, 19, 30])
    assert stats.paired_difference(scores[:3], scores[3:]).verdict == "better"
    with pytest.raises(ValueError, match="do not pair one to one"):
        stats.paired_difference(scores[:3], scores[1:4])
