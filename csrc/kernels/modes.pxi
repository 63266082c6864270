# Variational mode decomposition (Dragomiretskiy and Zosso, 2014), with no dual ascent.
# A mirrored signal's spectrum is its cosine transform times a phase that no step changes, so all is real.
# A division for each value sets the pace, so values are single precision; the centres are double.

from libc cimport math

cdef enum:
    MODE_LANES = 64  # one running sum would keep the compiler from vectorising


cdef inline double refit_mode(
    float* rest, float* mode, const float* frequencies, Py_ssize_t count, double* centre, bint measuring
) noexcept nogil:
    """The Wiener filter of what the other modes leave. Moves the centre; returns the squared change if `measuring`."""
    cdef float[MODE_LANES] power, moment, change
    cdef float old, new, free, offset, around = centre[0], one = 1
    cdef Py_ssize_t i
    for i in range(MODE_LANES):
        power[i] = moment[i] = change[i] = 0
    while count > 0:
        for i in range(min(count, MODE_LANES)):
            old, offset = mode[i], frequencies[i] - around
            free = rest[i] + old
            new = free / (one + offset * offset)
            mode[i], rest[i] = new, free - new
            power[i] += new * new
            moment[i] += new * new * offset
            if measuring:
                change[i] += (new - old) * (new - old)
        rest, mode, frequencies = rest + MODE_LANES, mode + MODE_LANES, frequencies + MODE_LANES
        count -= MODE_LANES
    for i in range(1, MODE_LANES):
        power[0] += power[i]
        moment[0] += moment[i]
        change[0] += change[i]
    if power[0] > 0:
        centre[0] = <double>around + moment[0] / power[0]
    return change[0]


def settle_modes(
    float[::1] rest,
    float[:, ::1] modes,
    double[::1] centres,
    double alpha,
    bint pinned,
    double tolerance,
    int most_rounds,
):
    """Moves the cosine transform `rest` into `modes`, until a round's squared change is within `tolerance`.

    `centres` are in cycles a sample; if `pinned`, the first stays at zero.
    """
    cdef Py_ssize_t count = rest.shape[0], k
    cdef double unit = math.sqrt(alpha)  # frequencies are scaled by it, which saves a product for each value
    cdef const float[::1] frequencies = (np.arange(count) * (unit / (2 * count))).astype(np.float32)
    cdef double centre
    cdef double change = tolerance + 1
    with nogil:
        while most_rounds and change > tolerance:
            most_rounds, change = most_rounds - 1, 0
            for k in range(modes.shape[0]):
                centre = centres[k] * unit
                if change > tolerance:  # this round is not the last, whatever the other modes do
                    refit_mode(&rest[0], &modes[k, 0], &frequencies[0], count, &centre, False)
                else:
                    change += refit_mode(&rest[0], &modes[k, 0], &frequencies[0], count, &centre, True)
                if k or not pinned:
                    centres[k] = centre / unit
