"""Choosing rows, delays and inputs, on plain arrays."""
