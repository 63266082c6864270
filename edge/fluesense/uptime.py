"""The clock of the schedule and of every timeout: setting the date does not move it, and sleep does."""

import sys
import time
from functools import partial

if sys.platform == "linux":
    # Linux's monotonic clock stands still in a suspend, after which old buffers would pass for fresh.
    uptime_s = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
else:
    uptime_s = time.perf_counter
