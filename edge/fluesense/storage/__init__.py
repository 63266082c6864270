"""What a gateway keeps in its data folder: history, state, and the models that it has run."""
