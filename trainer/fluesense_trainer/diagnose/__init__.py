"""Parity residuals, their spread in health, and which causes they can tell apart."""
