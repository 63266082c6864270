"""From a table and a method's design to a scored, sealed model file."""
