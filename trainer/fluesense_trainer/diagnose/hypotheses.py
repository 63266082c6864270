"""What a change of the plant does to the residuals."""

from collections.abc import Mapping

import numpy as np

from fluesense_trainer.diagnose.relations import Relation


def plant_changes(relations: Mapping[str, Relation], signatures: np.ndarray) -> list[np.ndarray]:
    """Each reactor and supply may change alone, and all reactors or all inlets together. An input may really
    part from its peers, as a damper does, where the process shows whether it has. A meter that is witnessed
    only by what the plant usually needs looks, when it errs, just like a change of the reagent's strength."""
    links, units = np.array([each.link for each in relations.values()]), np.eye(len(relations))
    changes = [*units[np.isin(links, ("reactor", "supply", "need"))], *signatures[links == "need"]]
    if (links == "reactor").sum() > 1:
        changes.append((links == "reactor") * 1.0)
    inlets = links == "combustion"
    together = signatures[inlets].sum(axis=0) * inlets
    if together.max() > 0.5:  # twins that witness each other show none
        changes.append(together)
    if (links == "reactor").any():
        changes += [each * (links == "peers") for each in signatures[links == "peers"]]
    return changes
