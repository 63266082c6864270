"""The Levenberg–Marquardt net stage."""

from fluesense_trainer.design import Design
from fluesense_trainer.models.lm_net import LMNet
from fluesense_trainer.stages.draft import Draft


def fit_lm_net(draft: Draft) -> Design:
    fit, validation = draft.split()
    x, y = draft.x, draft.y
    net = LMNet(random_state=draft.seed).fit(x[fit], y[fit], (x[validation], y[validation]))
    return draft.design(net, f"a net of {net.hidden} tanh units", y[validation] - net.predict(x[validation]))
