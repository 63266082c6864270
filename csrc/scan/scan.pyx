"""The scan core: everything between a PLC's registers and a sensor's block, but the network."""

cimport cython
from libc.math cimport INFINITY, NAN, erfc, exp, fabs, floor, fmax, fmin, hypot, isfinite, isnan, log, sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from collections import namedtuple

import numpy as np

include "result.pxi"
include "program.pxi"
include "checks.pxi"
include "members.pxi"
include "interval.pxi"
include "undo.pxi"
include "rounds.pxi"
include "kalman.pxi"
include "cholesky.pxi"
include "reactor.pxi"
include "estimator.pxi"
include "planner.pxi"
include "travel.pxi"
include "supply.pxi"
include "watchdog.pxi"
include "controller.pxi"
include "limit.pxi"
include "slip.pxi"
include "slip_limit.pxi"
include "slips.pxi"
include "dosing.pxi"
include "rehearsal.pxi"
include "tower.pxi"
include "motors.pxi"
include "pumps.pxi"
include "acidity.pxi"
include "absorber.pxi"
include "parity.pxi"
include "evidence.pxi"
include "motion.pxi"
include "bank.pxi"
include "states.pxi"
include "recovery.pxi"
include "diagnosis.pxi"
include "gaps.pxi"
include "inference.pxi"
include "sequence.pxi"
include "core.pxi"
include "registers.pxi"
include "block.pxi"
include "apart.pxi"

# What the trainer and the manifest must agree on.
globals().update(
    RECURS=RECURS, MAX_FLAGS=MAX_FLAGS, MAX_REAGENTS=MAX_REAGENTS, MAX_SPANS=MAX_SPANS,
    ALARM_DEVIATIONS=ALARM_DEVIATIONS, MARGIN=MARGIN, MAX_INSTRUMENTS=MAX_INSTRUMENTS, MEAN_TICKS=MEAN_TICKS,
    MOST_MODEL_ERROR=MOST_MODEL_ERROR, NOISE_BEND=NOISE_BEND, SCALES=SCALES, TICK_S=TICK_S,
    SENTINEL=SENTINEL, SHORTEST_ROUND=SHORTEST_ROUND,
    FAST_DRIFT_S=FAST_DRIFT_S, MOST_STARTS=MOST_STARTS, SLOW_DRIFT_S=SLOW_DRIFT_S, TOWER_TERMS=NTU_SHARES - NTU_LEVEL,
)
