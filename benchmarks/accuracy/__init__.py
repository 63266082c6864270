"""How well models predict, beside the naive baseline and the usual libraries."""
