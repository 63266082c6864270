# The Jacobian of a one-layer tanh net, for Levenberg–Marquardt.


def net_jacobian(
    const float[:, ::1] x,
    const float[:, ::1] slopes,
    const float[:, ::1] earlier_x,
    const float[:, ::1] earlier_slopes,
    float[:, ::1] out,
):
    """out[unit * inputs + i] = slopes[unit] * x[i], less the same of the earlier rows if there are any.

    Samples run along the last axis, so that the inner loop is long and vectorises.
    """
    cdef Py_ssize_t unit, i, k, inputs = x.shape[0], count = x.shape[1]
    cdef bint paired = earlier_x is not None
    cdef float* row
    cdef const float *a
    cdef const float *b
    cdef const float *c
    cdef const float *d
    with nogil:
        for unit in range(slopes.shape[0]):
            for i in range(inputs):
                row, a, b = &out[unit * inputs + i, 0], &slopes[unit, 0], &x[i, 0]
                if paired:
                    c, d = &earlier_slopes[unit, 0], &earlier_x[i, 0]
                    for k in range(count):
                        row[k] = a[k] * b[k] - c[k] * d[k]
                else:
                    for k in range(count):
                        row[k] = a[k] * b[k]
