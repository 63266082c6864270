"""A wet limestone absorber with separate recirculation pumps, and the operators who switch them."""

from fluesense_trainer.simulator.pumped.design import AbsorberDesign, absorber_design
from fluesense_trainer.simulator.pumped.plant import AbsorberPlant

__all__ = ["AbsorberDesign", "AbsorberPlant", "absorber_design"]
