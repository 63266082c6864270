"""What a failed instrument, and what a change of the plant, does to the residuals; and which look alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fluesense._scan import ALARM_DEVIATIONS, MARGIN
from fluesense.model.validation import Validation
from fluesense_trainer.diagnose.relations import Relation

GROSS_SHARE = 0.35  # of the usual reading: a fault of this size should be named


def plant_changes(relations: Mapping[str, Relation], signatures: np.ndarray) -> list[np.ndarray]:
    """Each reactor and supply may change alone, and all reactors or all inlets together. An input may really
    part from its peers, as a damper does, where the process shows whether it has."""
    links, units = np.array([each.link for each in relations.values()]), np.eye(len(relations))
    changes = [*units[(links == "reactor") | (links == "supply")]]
    if (links == "reactor").sum() > 1:
        changes.append((links == "reactor") * 1.0)
    inlets = links == "combustion"
    if (
        together := signatures[inlets].sum(axis=0) * inlets
    ).max() > 0.5:  # twins that witness each other show none
        changes.append(together)
    if (links == "reactor").any():
        changes += [each * (links == "peers") for each in signatures[links == "peers"]]
    return changes


@dataclass(frozen=True)
class Isolation:
    """Of a gradual error of one instrument, of GROSS_SHARE."""

    detected: bool
    like_plant: bool
    like: list[str]  # the other instruments


def isolations(validation: Validation, usual: Mapping[str, float]) -> dict[str, Isolation]:
    """By the scores that the gateway would give each rival, on the time scale on which the error shows most."""
    names = [each.tag for each in validation.witnesses]
    signatures = np.array([each.signature for each in validation.witnesses])
    rivals = np.array([*signatures, *validation.changes])
    inverses, found = np.linalg.inv(np.array(validation.covariances)), {}
    for name, signature in zip(names, signatures, strict=True):
        error = GROSS_SHARE * abs(usual[name]) * signature
        inverse = max(inverses[min(2, len(inverses) - 1) :], key=lambda each: error @ each @ error)
        information = np.einsum("ri,ij,rj->r", rivals, inverse, rivals) + 1e-30
        own, scores = error @ inverse @ error / 2, (rivals @ inverse @ error) ** 2 / information / 2
        alike = scores > own - MARGIN
        others = [each for each, like in zip(names, alike, strict=False) if like and each != name]
        found[name] = Isolation(bool(own > ALARM_DEVIATIONS**2 / 2), bool(alike[len(names) :].any()), others)
    return found
