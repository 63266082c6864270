"""A GRU as a peer, trained by backpropagation through stretches of the record."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np
import torch
from torch import nn

STRETCH_ROWS = 64  # scored in each sequence, after its run-in
BATCH = 32
LEAST_STEPS = 25  # between two validations
MOST_EPOCHS = 150
PATIENCE = 12
STOPPING_SHARE = 0.15


class Gru(nn.Module):
    """With a linear path beside it, so that it need not learn to pass an input through."""

    def __init__(self, channels: int, units: int) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(channels, units, batch_first=True), nn.Linear(units + channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.head(torch.cat([self.gru(x)[0], x], dim=-1))[..., 0]


def fit_gru(
    channels: np.ndarray, y: np.ndarray, rows: np.ndarray, run_in: int, units: int, rate: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Adam with early stopping on the last of `rows`. The result estimates every row of a record."""
    torch.manual_seed(0)
    net, random = Gru(channels.shape[1], units), np.random.default_rng(0)
    optimiser = torch.optim.AdamW(net.parameters(), rate)
    schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.5, patience=PATIENCE // 3)
    fitted, judged = np.split(rows, [round(len(rows) * (1 - STOPPING_SHARE))])
    labels = np.full(len(y), np.nan, np.float32)
    labels[fitted] = y[fitted]

    def outputs(record: np.ndarray, starts: np.ndarray) -> tuple[torch.Tensor, np.ndarray]:
        places = (starts[:, None] + np.arange(-run_in, STRETCH_ROWS)).clip(0, len(record) - 1)
        return net(torch.from_numpy(record[places]))[:, run_in:], places[:, run_in:]

    @torch.no_grad()
    def predict(record: np.ndarray, first: int = 0, end: int | None = None) -> np.ndarray:
        end = end or len(record)
        return outputs(record, np.arange(first, end, STRETCH_ROWS))[0].numpy().ravel()[: end - first]

    best, least, best_epoch = deepcopy(net.state_dict()), np.inf, 0
    for epoch in range(MOST_EPOCHS):
        for _ in range(max(len(fitted) // (BATCH * STRETCH_ROWS), LEAST_STEPS)):
            estimates, places = outputs(channels, random.choice(fitted, BATCH))
            truth = torch.from_numpy(labels[places])
            optimiser.zero_grad()
            nn.functional.mse_loss(estimates[truth.isfinite()], truth[truth.isfinite()]).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimiser.step()
        error = np.mean((predict(channels, judged[0], judged[-1] + 1)[judged - judged[0]] - y[judged]) ** 2)
        schedule.step(error)
        if error < least:
            best, least, best_epoch = deepcopy(net.state_dict()), error, epoch
        elif epoch - best_epoch >= PATIENCE:
            break
    net.load_state_dict(best)
    return predict
