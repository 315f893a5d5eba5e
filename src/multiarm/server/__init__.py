"""The HTTP service and its dashboard."""
