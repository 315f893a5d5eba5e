"""One short file for each rule. `catalogue` finds them all."""
