# The algebra of an extended Kalman filter. Its user moves the state, and says how each reading depends on it.

cdef enum:
    MAX_STATES = 48

cdef double NINETY_PERCENT = 1.645  # deviations


cdef struct Kalman:
    int size
    double* state
    double* covariance  # size x size


cdef inline Py_ssize_t kalman_bytes(int size):
    return (size + size * size) * sizeof(double)


cdef inline Kalman kalman_at(char* memory, int size) noexcept nogil:
    return Kalman(size, <double*>memory, <double*>memory + size)


cdef inline double* variance_of(const Kalman* kalman, int place) noexcept nogil:
    return kalman.covariance + place * (kalman.size + 1)


cdef inline void set_state(const Kalman* kalman, int place, double mean, double deviation) noexcept nogil:
    """Forgets all that was known of one state."""
    cdef int other
    for other in range(kalman.size):
        kalman.covariance[place * kalman.size + other] = kalman.covariance[other * kalman.size + place] = 0
    kalman.state[place], variance_of(kalman, place)[0] = mean, deviation * deviation


cdef inline void propagate(const Kalman* kalman, int place, int first, int count, const double* slopes) noexcept nogil:
    """P <- F P F', where one state has become a function of `count` states from `first`, and the rest stay."""
    cdef double row[MAX_STATES]
    cdef double* covariance = kalman.covariance
    cdef double own = 0
    cdef int size = kalman.size, i, j
    for j in range(size):
        row[j] = 0
        for i in range(count):
            row[j] += slopes[i] * covariance[(first + i) * size + j]
    for i in range(count):
        own += slopes[i] * row[first + i]
    row[place] = own
    for j in range(size):
        covariance[place * size + j] = covariance[j * size + place] = row[j]


cdef inline void fade(const Kalman* kalman, int place, double deviation, double time_constants) noexcept nogil:
    """One step of an Ornstein-Uhlenbeck process."""
    cdef double kept = exp(-time_constants)
    kalman.state[place] *= kept
    propagate(kalman, place, place, 1, &kept)
    variance_of(kalman, place)[0] += deviation * deviation * (1 - kept * kept)


cdef inline void wander(const Kalman* kalman, int place, double kept, double noise) noexcept nogil:
    """One step of an Ornstein-Uhlenbeck process about 0."""
    kalman.state[place] *= kept
    propagate(kalman, place, place, 1, &kept)
    variance_of(kalman, place)[0] += noise ** 2


cdef inline void correct(const Kalman* kalman, const double* slopes, double innovation, double noise) noexcept nogil:
    """By one reading, with its slope in each state and the variance of its noise. NaN is a skipped update."""
    cdef double shared[MAX_STATES]
    cdef double* covariance = kalman.covariance
    cdef double variance = noise, gain
    cdef int size = kalman.size, i, j
    if not isfinite(innovation):
        return
    memset(shared, 0, size * sizeof(double))
    for i in range(size):
        if slopes[i]:
            for j in range(size):
                shared[j] += slopes[i] * covariance[i * size + j]
    for i in range(size):
        variance += slopes[i] * shared[i]
    for i in range(size):
        gain = shared[i] / variance
        kalman.state[i] += gain * innovation
        for j in range(i + 1):
            covariance[i * size + j] = covariance[j * size + i] = covariance[i * size + j] - gain * shared[j]
