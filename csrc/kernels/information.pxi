# Mutual information by the first estimator of Kraskov, Stögbauer and Grassberger (2004), with three
# neighbours in the maximum norm. Each kernel sums ψ(n_x + 1) + ψ(n_y + 1) over a share of the points.

from libc cimport math

cdef enum:
    STRIDE = 4  # points examined between two looks at the radius; as many guards end each strip
    SEARCH_BATCH = 64


cdef struct Point:
    double x, y


cdef struct Strip:
    # Points that are neighbours in x, sorted by y.
    double low, high
    Point* cursor


cdef struct Nearest:
    double first, second, third


cdef inline double lesser(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double greater(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline void meet(Nearest* nearest, double distance) noexcept nogil:
    # No branches: they could not be predicted.
    nearest.third = lesser(nearest.third, greater(nearest.second, distance))
    nearest.second = lesser(nearest.second, greater(nearest.first, distance))
    nearest.first = lesser(nearest.first, distance)


cdef inline void search_strip(Nearest* nearest, Point at, const Point* below, const Point* above) noexcept nogil:
    cdef int i
    cdef bint down = True, up = True
    while down or up:
        if down:
            for i in range(STRIDE):
                meet(nearest, greater(math.fabs(below[-i].x - at.x), at.y - below[-i].y))
            below -= STRIDE
        if up:
            for i in range(STRIDE):
                meet(nearest, greater(math.fabs(above[i].x - at.x), above[i].y - at.y))
            above += STRIDE
        down, up = at.y - below[1].y < nearest.third, (above - 1).y - at.y < nearest.third


cdef inline double third_distance(const Strip* own) noexcept nogil:
    """For the point at its strip's cursor, while every other cursor stands at that point's y."""
    cdef Nearest nearest = Nearest(math.INFINITY, math.INFINITY, math.INFINITY)
    cdef Point at = own.cursor[0]
    cdef const Strip* left = own - 1
    cdef const Strip* right = own + 1
    cdef const Strip* closer
    cdef bint leftward
    search_strip(&nearest, at, own.cursor - 1, own.cursor + 1)
    while lesser(at.x - left.high, right.low - at.x) < nearest.third:
        leftward = at.x - left.high < right.low - at.x
        closer = left if leftward else right
        left, right = left - leftward, right + (not leftward)
        search_strip(&nearest, at, closer.cursor - 1, closer.cursor)
    return nearest.third


cdef double marginal_digammas(
    const double* ordered, Py_ssize_t count, const double* at, const double* radii, int size, const double* digamma
) noexcept nogil:
    """Bisects for many points in step, so that the processor overlaps their loads."""
    cdef Py_ssize_t[SEARCH_BATCH] low, high
    cdef Py_ssize_t half
    cdef int i
    cdef double total = 0
    for i in range(size):
        low[i] = high[i] = 0
    while count > 1:
        half = count // 2
        count -= half
        for i in range(size):
            # Differences, not bounds: the neighbour that set the radius must fall outside it exactly.
            low[i] += half * (at[i] - ordered[low[i] + half - 1] >= radii[i])
            high[i] += half * (ordered[high[i] + half] - at[i] < radii[i])
    for i in range(size):
        total += digamma[max(high[i] - low[i] + 1, 1)]
    return total


cdef void to_unit_deviation(double* values, Py_ssize_t count) noexcept nogil:
    cdef double total = 0, squares = 0, middle = values[count // 2], gain
    cdef Py_ssize_t i
    for i in range(count):
        total += values[i] - middle
        squares += (values[i] - middle) * (values[i] - middle)
    gain = 1 / math.sqrt(greater(squares / count - (total / count) * (total / count), 1e-200))
    for i in range(count):
        values[i] *= gain


def lagged_digammas(
    const double[::1] x,
    const Py_ssize_t[::1] x_order,
    const double[::1] y,
    const Py_ssize_t[::1] y_order,
    Py_ssize_t lag,
    const double[::1] digamma,
    int part,
    int parts,
):
    """The sum over one of `parts` shares of the pairs (x[t - lag], y[t]), and the number of all pairs.

    The orders list the places of the values that are not NaN, ascending, so one sort serves every lag.
    """
    cdef Py_ssize_t most = len(y_order), count = 0, i, t, rank, start, stop
    cdef int bits = (most.bit_length() + 3) // 2 if most else 1, size  # about 3·√n points in a strip
    cdef Py_ssize_t length = (1 << bits) + 2 * STRIDE, strip_count = (most >> bits) + 1
    cdef double[:, ::1] ordered = np.empty((2, most + 1))
    cdef int[::1] rank_at = np.full(len(y), -1, np.intc), ranks = np.empty(most + 1, np.intc)
    cdef double[::1] point_space = np.empty(2 * strip_count * length)
    cdef double[::1] strip_space = np.empty(3 * (strip_count + 2))
    cdef Point* points = <Point*>&point_space[0]
    cdef Strip* strips = <Strip*>&strip_space[0] + 1
    cdef Strip* strip
    cdef double* xs = &ordered[0, 0]
    cdef double* ys = &ordered[1, 0]
    cdef double[SEARCH_BATCH] at_x, radii
    cdef double total = 0
    with nogil:
        for i in range(x_order.shape[0]):
            t = x_order[i] + lag
            if 0 <= t < y.shape[0] and not math.isnan(y[t]):
                xs[count], rank_at[t] = x[x_order[i]], count
                count += 1
        rank = 0
        for i in range(most):
            ys[rank], ranks[rank] = y[y_order[i]], rank_at[y_order[i]]
            rank += ranks[rank] >= 0
    if count <= 3:
        return 0.0, count
    with nogil:
        to_unit_deviation(xs, count)
        to_unit_deviation(ys, count)
        strip_count = ((count - 1) >> bits) + 1
        (strips - 1).high, strips[strip_count].low = -math.INFINITY, math.INFINITY
        for i in range(strip_count):
            strips[i] = Strip(xs[i << bits], xs[min((i + 1) << bits, count) - 1], points + i * length + STRIDE)
        for i in range(count):
            strip = &strips[ranks[i] >> bits]
            strip.cursor[0] = Point(xs[ranks[i]], ys[i])
            strip.cursor += 1
        for i in range(strip_count):
            for t in range(STRIDE):
                points[i * length + t], strips[i].cursor[t] = Point(0, -math.INFINITY), Point(0, math.INFINITY)
            strips[i].cursor = points + i * length + STRIDE
        start, stop = count * part // parts, count * (part + 1) // parts
        for i in range(start):
            strips[ranks[i] >> bits].cursor += 1
        while start < stop:
            size = min(SEARCH_BATCH, stop - start)
            for i in range(size):
                strip = &strips[ranks[start + i] >> bits]
                at_x[i], radii[i] = strip.cursor.x, third_distance(strip)
                strip.cursor += 1
            total += marginal_digammas(xs, count, at_x, radii, size, &digamma[0])
            total += marginal_digammas(ys, count, ys + start, radii, size, &digamma[0])
            start += size
    return total, count


cdef inline void widen(const float* base, const float* column, float at, float* out, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    cdef float distance
    for j in range(count):
        distance = math.fabsf(column[j] - at)
        out[j] = distance if distance > base[j] else base[j]


cdef inline int count_below(const float* distances, float radius, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    cdef int inside = 0
    for j in range(count):
        inside += distances[j] < radius
    return inside


def block_digammas(
    const float[:, ::1] block,
    const float[:, ::1] candidates,
    const float[::1] y,
    const Py_ssize_t[:, ::1] barred,
    const double[::1] digamma,
    Py_ssize_t start,
    Py_ssize_t stop,
):
    """Candidates x points from `start` to `stop`, where x is the block's columns and one candidate.

    Point i takes no neighbour from barred[i, 0] up to barred[i, 1], a range that holds i itself.
    The points are sorted by y here, so that the search can stop at the radius.
    """
    cdef Py_ssize_t count = y.shape[0], i, j, c, place
    cdef Py_ssize_t[::1] order = np.argsort(y, kind="stable"), places = np.argsort(order)
    cdef const float[:, ::1] xs = np.take(block, order, axis=1), more = np.take(candidates, order, axis=1)
    cdef const float[::1] ys = np.take(y, order)
    cdef float[:, ::1] space = np.empty((4, count), np.float32)
    cdef float* bars = &space[0, 0]
    cdef float* in_y = &space[1, 0]
    cdef float* in_block = &space[2, 0]
    cdef float* in_x = &space[3, 0]
    cdef Nearest nearest
    sums = np.empty((candidates.shape[0], stop - start))
    cdef double[:, ::1] out = sums
    with nogil:
        for i in range(start, stop):
            place = places[i]
            for j in range(count):
                bars[j] = in_block[j] = 0
            for j in range(barred[i, 0], barred[i, 1]):
                bars[places[j]] = in_block[places[j]] = math.INFINITY
            widen(bars, &ys[0], ys[place], in_y, count)
            for c in range(xs.shape[0]):
                widen(in_block, &xs[c, 0], xs[c, place], in_block, count)
            for c in range(more.shape[0]):
                widen(in_block, &more[c, 0], more[c, place], in_x, count)
                nearest = Nearest(math.INFINITY, math.INFINITY, math.INFINITY)
                j = 1
                while place + j < count and ys[place + j] - ys[place] < nearest.third or (
                    place - j >= 0 and ys[place] - ys[place - j] < nearest.third
                ):
                    if place + j < count:
                        meet(&nearest, greater(in_x[place + j], in_y[place + j]))
                    if place - j >= 0:
                        meet(&nearest, greater(in_x[place - j], in_y[place - j]))
                    j += 1
                out[c, i - start] = (
                    digamma[count_below(in_x, <float>nearest.third, count) + 1]
                    + digamma[count_below(in_y, <float>nearest.third, count) + 1]
                )
    return sums
