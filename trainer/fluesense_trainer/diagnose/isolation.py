"""Which causes can be told apart: the isolability of each instrument's fault, in Gertler's sense.

A gradual error is scored as the gateway would score it (csrc/scan/evidence.pxi), and so is each rival.
"""

from dataclasses import dataclass

import numpy as np

from fluesense._scan import MARGIN
from fluesense.model.validation import Validation

ERROR_SHARE = 0.35  # of the usual reading
SHOWN = 0.6  # a quick mean less a slow one shows at most about so much of a step
GRADUAL_SCALE = 2  # the quickest on which an error that builds up over an hour or two shows


@dataclass(frozen=True)
class Rivals:
    """What explains an instrument's error about as well as its own failure does."""

    instruments: list[str]
    changes: list[str]  # of the plant, each by the instrument whose residual it moves most


def rivals_of(validation: Validation, place: int) -> Rivals | None:
    """Of one witness's instrument, on the time scale on which its error shows most. None if on none."""
    witness, names = validation.witnesses[place], [each.tag for each in validation.witnesses]
    witnessed = np.array([each.residual_noise > 0 for each in validation.witnesses])
    signatures = (
        np.array([*(each.signature for each in validation.witnesses), *validation.changes]) * witnessed
    )
    departures = SHOWN * ERROR_SHARE * abs(witness.median) * signatures[place]
    # The other residuals move because their witnesses do, and a witness's move is never exact.
    errors = np.array(validation.model_errors) * departures * (np.arange(len(names)) != place)
    spreads = np.array(validation.covariances) + errors[:, None] ** 2 * np.eye(len(names))
    inverses = np.linalg.inv(spreads[min(GRADUAL_SCALE, len(spreads) - 1) :])
    inverse = max(inverses, key=lambda each: departures @ each @ departures)
    information = np.einsum("ri,ij,rj->r", signatures, inverse, signatures)
    scores = (signatures @ inverse @ departures) ** 2 / np.maximum(information, 1e-30) / 2
    if scores[place] <= witness.threshold:
        return None
    behind, moved = scores[place] - scores, np.argmax(signatures**2 * np.diag(inverse), axis=1)
    changes = [names[moved[each]] for each in range(len(names), len(scores)) if behind[each] < MARGIN]
    margin = MARGIN if changes else MARGIN / 2  # once the plant is ruled out, lower odds suffice
    instruments = [name for each, name in enumerate(names) if each != place and behind[each] < margin]
    return Rivals(instruments, list(dict.fromkeys(changes)))
