"""A simulated plant, built from physics alone."""

from fluesense_trainer.plant.catalysts import catalyst_designs
from fluesense_trainer.plant.plant import Plant

__all__ = ["Plant", "catalyst_designs"]
