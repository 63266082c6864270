"""The trainer's hot loops. Each releases the GIL, so that threads can share the work."""

cimport cython

import numpy as np

include "delays.pxi"
include "stepwise.pxi"
include "net.pxi"
include "information.pxi"
include "modes.pxi"
include "adam.pxi"
include "plant.pxi"
include "historian.pxi"
