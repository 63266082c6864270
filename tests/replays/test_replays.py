"""Every value, verdict and advice on a few recorded runs is as committed. `make replays` renews them."""

import numpy as np
import pytest

from tests.replays.renew import FOLDER, RUNS, said

LAST_DIGIT = 0.011  # another processor may round it the other way


@pytest.mark.parametrize("name", RUNS)
def test_a_replay_says_what_is_committed(name):
    committed = (FOLDER / f"{name}.csv").read_text("utf-8").splitlines()
    now, then = (np.array([line.split(",") for line in lines[1:]]) for lines in (said(name), committed))
    assert now[:, [0, -1]].tolist() == then[:, [0, -1]].tolist(), "if this is meant, run `make replays`"
    np.testing.assert_allclose(
        now[:, 1:-1].astype(float), then[:, 1:-1].astype(float), rtol=0, atol=LAST_DIGIT
    )
