"""Delay taps and lags that follow each input's response."""

from dataclasses import replace

from fluesense_trainer.stages.draft import Draft, Feature


def response_taps(draft: Draft) -> Draft:
    delays = sorted({round(draft.problem.max_delay * share) for share in (0, 0.05, 0.15, 0.4)})
    features = [Feature(each.tag, each.signal.delayed(delay)) for each in draft.features for delay in delays]
    return replace(draft, features=tuple(features))
