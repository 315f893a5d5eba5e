"""Sufficient statistics, confidence sequences and the verdict.

`verdict` takes `evidence`, which holds `statistics`, to a `report`. Its figures come from
`comparison`, by way of `ranges`, `estimates`, `prior` and `sequences`. `checks` may withhold its
claims, and `wording` and `notes` put them in words. A catalogue has files of its own.
"""

# These are here so that a live experiment can take rewards without loading NumPy.
HELD = "held"  # starts the label of a stratum in which everyone got one arm
HOLDOUT = "-holdout"  # ends that of one whose traffic was kept from the policy
TESTED_ARMS = 24  # a catalogue of one slot that has had no more explores until it has a winner
