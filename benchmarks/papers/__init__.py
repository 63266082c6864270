"""The published methods' own comparisons, redone."""
