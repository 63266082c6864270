"""Fluesense's workstation side: from a historian export to a model file."""
