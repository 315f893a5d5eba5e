"""Many runs of a problem, to compare policies."""
