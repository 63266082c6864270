# Swinging-door compression (Bristol, 1990), as process historians use it.


def swinging_door(const double[:] values, double deviation, Py_ssize_t longest):
    """Which values are stored: a straight line between two of them stays within `deviation` of the rest.

    Two are at most `longest` rows apart. A NaN is stored, and so are its neighbours.
    """
    cdef Py_ssize_t count = values.shape[0], last = 0, row
    cdef unsigned char[::1] stored = np.ones(count, np.uint8)
    cdef double lowest = -math.INFINITY, highest = math.INFINITY, slope
    for row in range(1, count - 1):
        lowest = max(lowest, (values[row] - deviation - values[last]) / (row - last))
        highest = min(highest, (values[row] + deviation - values[last]) / (row - last))
        slope = (values[row + 1] - values[last]) / (row + 1 - last)
        if lowest <= slope <= highest and row - last < longest and not math.isnan(values[row]):
            stored[row] = False
        else:
            last, lowest, highest = row, -math.INFINITY, math.INFINITY
    return stored.base.view(bool)
