"""Conclusions from recorded data."""
