"""Compile options, random streams, samplers and statistics. Knows nothing of bandits."""
