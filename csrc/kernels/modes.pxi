# Variational mode decomposition (Dragomiretskiy and Zosso, 2014), with no dual ascent.
# A mirrored signal's spectrum is its cosine transform times a phase that no step changes, so all is real.

cdef enum:
    MODE_LANES = 64  # one running sum would keep the compiler from vectorising


cdef inline double refit_mode(
    double* rest, double* mode, const double* frequencies, Py_ssize_t count, double alpha, double* centre
) noexcept nogil:
    """The Wiener filter of what the other modes leave. Moves the centre, and returns the squared change."""
    cdef double[MODE_LANES] power, moment, change
    cdef double old, new, free, offset, around = centre[0]
    cdef Py_ssize_t i
    for i in range(MODE_LANES):
        power[i] = moment[i] = change[i] = 0
    while count > 0:
        for i in range(min(count, MODE_LANES)):
            old, offset = mode[i], frequencies[i] - around
            free = rest[i] + old
            new = free / (1 + alpha * offset * offset)
            mode[i], rest[i] = new, free - new
            power[i] += new * new
            moment[i] += new * new * offset
            change[i] += (new - old) * (new - old)
        rest, mode, frequencies = rest + MODE_LANES, mode + MODE_LANES, frequencies + MODE_LANES
        count -= MODE_LANES
    for i in range(1, MODE_LANES):
        power[0] += power[i]
        moment[0] += moment[i]
        change[0] += change[i]
    if power[0] > 0:
        centre[0] += moment[0] / power[0]
    return change[0]


def settle_modes(
    double[::1] rest,
    double[:, ::1] modes,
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
    cdef const double[::1] frequencies = np.arange(count) / (2.0 * count)
    cdef double change = tolerance + 1
    with nogil:
        while most_rounds and change > tolerance:
            most_rounds, change = most_rounds - 1, 0
            for k in range(modes.shape[0]):
                change += refit_mode(&rest[0], &modes[k, 0], &frequencies[0], count, alpha, &centres[k])
                if pinned:
                    centres[0] = 0
