"""Conclusions from recorded data.

Every use starts from a `log.Log`, which finds the table's `columns` by `detection`, undoes
`running_totals` and `copies`, and looks for `confounders`.

`analysis` streams it: `aggregation` adds up its rows, `strata` chooses where arms are compared, and
`evidence` hands each test to `inference`. `evaluation`, `replay` and `history` hold its rows in
memory, and share their checks in `reliability`.
"""
