"""A simulated plant, built from physics alone."""
