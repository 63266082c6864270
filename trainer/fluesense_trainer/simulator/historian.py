"""A historian that stores few of the readings, and exports straight lines between them."""

from dataclasses import replace

import numpy as np

from fluesense_trainer._kernels import swinging_door
from fluesense_trainer.data.table import Table
from fluesense_trainer.simulator.instruments import is_truth

LONGEST_LINE_ROWS = 360


def compressed(table: Table, deviation: float) -> Table:
    """`deviation` is a share of each tag's mean size. Whole numbers, such as flags, are stored on change."""
    values, rows = table.values.copy(), np.arange(len(table))
    for name, column in zip(table.names, values.T, strict=True):
        read = column[~np.isnan(column)]
        if deviation and not is_truth(name) and np.any(read % 1):
            stored = swinging_door(column.astype(float), deviation * np.abs(read).mean(), LONGEST_LINE_ROWS)
            column[~stored] = np.interp(rows[~stored], rows[stored], column[stored])
    return replace(table, values=values)
