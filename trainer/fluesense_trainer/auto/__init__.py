"""`method = "auto"`: finds the model from the data alone."""
