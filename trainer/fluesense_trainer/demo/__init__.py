"""The whole product in one go, on a simulated plant."""
