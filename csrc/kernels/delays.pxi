# Delays and lags of whole records.


def first_order_lag(values, double rate, start):
    """Along the first axis, from `start`, by `rate` of the way in each row. Importing scipy.signal for this
    would add a third of a second to every command."""
    levels = np.array(values - start, float, order="C")
    cdef double[:, ::1] out = levels.reshape(len(levels), levels[:1].size)
    cdef Py_ssize_t row, column
    cdef double level
    with nogil:
        for column in range(out.shape[1]):
            level = 0
            for row in range(out.shape[0]):
                out[row, column] = level = (1 - rate) * level + rate * out[row, column]
    return levels + start


def delayed_samples(
    const float[:, ::1] signals,
    const int[::1] columns,
    const int[::1] delays,
    const Py_ssize_t[::1] rows,
    const Py_ssize_t[::1] earlier,
    float[:, ::1] out,
):
    """A regression's rows: out[i, j] = signals[rows[i] - delays[j], columns[j]], less the same of any `earlier`.

    The first row stands for all before it. A row of `out` reads one window, which stays in the cache.
    """
    cdef int[::1] offsets = np.subtract(columns, np.multiply(delays, <int>signals.shape[1]), dtype=np.intc)
    cdef Py_ssize_t i, j, count = offsets.shape[0], longest = np.max(delays, initial=0)
    cdef bint paired = earlier is not None
    cdef const float *now
    cdef const float *before
    with nogil:
        for i in range(rows.shape[0]):
            if rows[i] < longest or (paired and earlier[i] < longest):
                for j in range(count):
                    out[i, j] = signals[max(rows[i] - delays[j], 0), columns[j]]
                    if paired:
                        out[i, j] -= signals[max(earlier[i] - delays[j], 0), columns[j]]
            elif paired:
                now, before = &signals[rows[i], 0], &signals[earlier[i], 0]
                for j in range(count):
                    out[i, j] = now[offsets[j]] - before[offsets[j]]
            else:
                now = &signals[rows[i], 0]
                for j in range(count):
                    out[i, j] = now[offsets[j]]
