"""Reports for a control engineer."""
