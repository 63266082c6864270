"""Time and memory, beside peers or a stated limit."""
