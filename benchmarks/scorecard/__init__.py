"""Dosing and diagnosis in closed loop, on plants drawn at random. All of it is simulated."""
