"""Wrong verdicts in open loop: on real records, and after starts and outages."""
