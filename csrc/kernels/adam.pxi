# Minibatch Adam (Kingma and Ba, 2015) for a small ReLU net, where NumPy's calls would cost more than the sums.
# Weights lie layer after layer, each as units x (inputs + 1). A layer's values are units x batch.

from libc cimport math

cdef enum:
    BATCH_LANES = 16  # a batch is a multiple of this


cdef inline void combine_rows(
    const float* weights, Py_ssize_t stride, const float* rows, Py_ssize_t count, int batch, float* out
) noexcept nogil:
    """out = the sum of weights[i * stride] * rows[i]."""
    cdef Py_ssize_t i, k
    cdef float a, b, c, d
    cdef const float* row
    for k in range(batch):
        out[k] = 0
    for i in range(count // 4):
        a, b, c, d = weights[0], weights[stride], weights[2 * stride], weights[3 * stride]
        for k in range(batch):
            out[k] += a * rows[k] + b * rows[batch + k] + (c * rows[2 * batch + k] + d * rows[3 * batch + k])
        weights, rows = weights + 4 * stride, rows + 4 * batch
    for i in range(count % 4):
        a, row = weights[i * stride], rows + i * batch
        for k in range(batch):
            out[k] += a * row[k]


cdef inline float batch_dot(const float* a, const float* b, Py_ssize_t batch) noexcept nogil:
    cdef float[BATCH_LANES] lanes
    cdef Py_ssize_t k, lane
    for lane in range(BATCH_LANES):
        lanes[lane] = 0
    for k in range(batch // BATCH_LANES):
        for lane in range(BATCH_LANES):
            lanes[lane] += a[k * BATCH_LANES + lane] * b[k * BATCH_LANES + lane]
    for lane in range(4):
        lanes[lane] += lanes[lane + 4] + (lanes[lane + 8] + lanes[lane + 12])
    return lanes[0] + lanes[1] + (lanes[2] + lanes[3])


def adam_epoch(
    const float[:, ::1] x,
    const float[::1] y,
    const Py_ssize_t[:, ::1] batches,
    const Py_ssize_t[::1] sizes,
    float[:, ::1] state,
    long steps_done,
    float rate,
):
    """One step on the squared error for each row of `batches`. `state` is the weights and their two moments."""
    cdef int batch = batches.shape[1], last = sizes.shape[0] - 1, layer
    if batch % BATCH_LANES:
        raise ValueError(f"a batch is a multiple of {BATCH_LANES} rows")
    # Each layer's values end in a row of ones, for the next layer's offsets.
    cdef Py_ssize_t[::1] first_row = np.append(0, np.cumsum(np.add(sizes, 1))).astype(np.intp)
    cdef float[:, ::1] values = np.ones((first_row[last + 1], batch), np.float32), slopes = np.empty_like(values)
    cdef float[::1] gradient = np.empty(state.shape[1], np.float32)
    cdef float* weights = &state[0, 0]
    cdef float* mean = &state[1, 0]
    cdef float* square = &state[2, 0]
    cdef float* row
    cdef float* slope
    cdef float step_size, kept
    cdef Py_ssize_t step, unit, i, k, place, fan, below, here
    with nogil:
        for step in range(batches.shape[0]):
            for k in range(batch):
                for i in range(sizes[0]):
                    values[i, k] = x[batches[step, k], i]
            place = 0
            for layer in range(1, last + 1):
                fan, below, here = sizes[layer - 1] + 1, first_row[layer - 1], first_row[layer]
                for unit in range(sizes[layer]):
                    row = &values[here + unit, 0]
                    combine_rows(weights + place, 1, &values[below, 0], fan, batch, row)
                    place += fan
                    if layer < last:
                        for k in range(batch):
                            row[k] = row[k] if row[k] > 0 else 0
            for k in range(batch):
                slopes[first_row[last], k] = (values[first_row[last], k] - y[batches[step, k]]) / batch
            for layer in range(last, 0, -1):
                fan, below, here = sizes[layer - 1] + 1, first_row[layer - 1], first_row[layer]
                place -= fan * sizes[layer]
                for unit in range(sizes[layer]):
                    for i in range(fan):
                        gradient[place + unit * fan + i] = batch_dot(&slopes[here + unit, 0], &values[below + i, 0], batch)
                for i in range(fan - 1 if layer > 1 else 0):
                    slope, row = &slopes[below + i, 0], &values[below + i, 0]
                    combine_rows(weights + place + i, fan, &slopes[here, 0], sizes[layer], batch, slope)
                    for k in range(batch):
                        kept = slope[k]
                        slope[k] = kept if row[k] > 0 else 0
            steps_done += 1
            step_size = rate * math.sqrt(1 - math.pow(0.999, steps_done)) / (1 - math.pow(0.9, steps_done))
            for i in range(gradient.shape[0]):
                # The small terms keep a dead unit's moments from decaying into slow subnormal numbers.
                mean[i] += <float>0.1 * (gradient[i] - mean[i]) + <float>1e-25
                square[i] += <float>0.001 * (gradient[i] * gradient[i] - square[i]) + <float>1e-19
                weights[i] -= step_size * mean[i] / math.sqrtf(square[i])
