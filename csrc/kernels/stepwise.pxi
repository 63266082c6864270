# Forward selection by orthogonal least squares (Chen, Billings and Luo, 1989), on a moment matrix.

from libc cimport math
from libc.stdint cimport uint8_t


def choose_forward(
    const double[:, ::1] moments, const uint8_t[::1] allowed, start, double least_new_share, double[:, ::1] rows
):
    """The columns in the order chosen, beginning with `start`. Their Cholesky rows go into `rows`."""
    cdef Py_ssize_t target = moments.shape[0] - 1, given = len(start), step, earlier, j, best, count = 0
    cdef Py_ssize_t[::1] chosen = np.zeros(rows.shape[0], np.intp)
    cdef double[::1] own = np.diagonal(moments).copy(), left = own.copy(), pull = moments[target].copy()
    cdef double gain, best_gain, pivot, share, room
    np.asarray(chosen)[:given] = start
    with nogil:
        for step in range(rows.shape[0]):
            best, best_gain = chosen[step], 1e-9 * own[target]
            if step >= given:
                best = -1
                for j in range(target):
                    if allowed[j] and left[j] > least_new_share * own[j]:
                        gain = pull[j] * pull[j] / left[j]
                        if gain > best_gain:
                            best, best_gain = j, gain
                if best < 0:
                    break
            pivot = math.sqrt(max(left[best], least_new_share * own[best], 1e-30))  # one of `start` may add nothing
            rows[step, :] = moments[best, :]
            for earlier in range(step):
                share = rows[earlier, best]
                for j in range(target + 1):
                    rows[step, j] -= share * rows[earlier, j]
            rows[step, target] /= pivot
            for j in range(target):
                # No column can lose more than it has left. Unchecked, rounding would grow from step to step.
                room = math.sqrt(max(left[j], 0))
                rows[step, j] = pivot if j == best else min(max(rows[step, j] / pivot, -room), room)
                left[j] -= rows[step, j] * rows[step, j]
                pull[j] -= rows[step, j] * rows[step, target]
            left[best], chosen[step] = 0, best
            count += 1
    return np.asarray(chosen)[:count].tolist()
