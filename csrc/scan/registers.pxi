# Registers to readings.
