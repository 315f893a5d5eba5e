"""The loops around a policy: compiled once, and used by every caller."""
