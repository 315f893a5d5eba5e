import numpy as np
import pytest

import multiarm as ma
from multiarm.encoding import BUCKETS, CATEGORIES, FOLDED, MAX_COLUMNS, Encoder, as_matrix, folded


def test_columns_are_bounded_however_many_names_arrive():
    encoder, row = Encoder(), np.zeros(MAX_COLUMNS)
    for user in range(5000):
        encoder.encode({"user": f"u{user}"}, row, MAX_COLUMNS, learn=True)
    assert len(encoder.columns) == CATEGORIES + BUCKETS
    for user in range(5000):
        row[:] = 0
        unseen = encoder.encode({f"k{user}": user}, row, MAX_COLUMNS, learn=True)
    assert len(encoder.columns) == MAX_COLUMNS
    assert row.sum() == 4999
    assert not unseen


def test_folding_keeps_distances():
    rows = np.random.default_rng(0).normal(3, 1, (50, 3072))
    assert folded(rows).shape == (50, FOLDED)
    lengths = np.linalg.norm(folded(rows), axis=1) / np.linalg.norm(rows, axis=1)
    assert lengths == pytest.approx(1, abs=0.15)


def test_tags_and_embeddings_are_their_plain_columns():
    named, listed = (ma.Bandit(2, ma.LinUCB()) for _ in range(2))
    for step in range(20):
        tags, vector = ["b", "a", "b"][: step % 4], [step / 10, step % 3]
        context, row = {"tags": tags, "v": vector}, ["a" in tags, "b" in tags, *vector]
        assert named.scores(context) == pytest.approx(listed.scores(row))
        named.update(step % 2, step % 3, context), listed.update(step % 2, step % 3, row)
    before = named.to_json()
    with pytest.raises(ma.InputError, match="'v' has 3 numbers, but it had 2"):
        named.update_many([0, 1], [1, 1], [{"v": [1, 2]}, {"v": [1, 2, 3]}])
    with pytest.raises(ma.InputError, match="Context 2: The feature 'new' has 3 numbers"):
        named.update_many([0, 1], [1, 1], [{"new": [1, 2]}, {"new": [1, 2, 3]}])
    assert named.to_json() == before


def test_a_matrix_marks_missing_numbers():
    rows = [{"x": 1.0, "c": "a"}, {"c": "b"}, {"x": 3.0}]
    assert as_matrix(rows).tolist() == [[1, 1, 0, 0], [2, 0, 1, 1], [3, 0, 0, 0]]


def test_a_name_that_shares_a_column_counts_once():
    users = [{"user": f"u{user}"} for user in range(100)] * 2
    matrix = as_matrix(users + [each | {"likes": ("tea",)} for each in users])
    assert matrix.sum(axis=1).tolist() == [1] * 200 + [2] * 200
    assert (matrix[:200, :-1] == matrix[200:, :-1]).all()
