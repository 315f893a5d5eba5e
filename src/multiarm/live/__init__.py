"""Decisions and rewards that survive a crash."""
