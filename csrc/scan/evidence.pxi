# Rival explanations of the residuals' departures, scored by the generalised likelihood ratio (Willsky and Jones;
# Gertler, Fault Detection and Diagnosis in Engineering Systems). Each time scale has the covariance that the healthy
# plant showed on it, so the model's small errors cannot add up to certainty. A score is a natural logarithm of odds.

cdef double ALARM_DEVIATIONS = 5  # training scales each covariance so that health is seldom further out
cdef double ALARM_SCORE = ALARM_DEVIATIONS * ALARM_DEVIATIONS / 2
cdef double MOST_MODEL_ERROR = 1 / ALARM_DEVIATIONS  # of a witness's move, so that all of it is an alarm, and no less
cdef double MARGIN = 4.6  # odds of 100 to 1 rule a rival out


cdef struct Whitening:
    int size, known
    int used[MAX_INSTRUMENTS]
    double factor[MAX_INSTRUMENTS * MAX_INSTRUMENTS]
    double explained[MAX_INSTRUMENTS * MAX_INSTRUMENTS]  # `known` orthonormal directions that are accounted for


cdef struct Explanation:
    double score, size, doubt  # the last is the size's standard deviation


cdef inline double dot(const double* a, const double* b, int size) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(size):
        total += a[i] * b[i]
    return total


cdef void begin_whitening(Whitening* white, const double* covariance, const double* scales, const double* more, int count) noexcept nogil:
    """Of the residuals whose scale is a number. `more` is added to each one's variance."""
    cdef int i, j, size = 0
    for i in range(count):
        if not isnan(scales[i]):
            white.used[size] = i
            size += 1
    for i in range(size):
        for j in range(i + 1):
            white.factor[i * size + j] = covariance[white.used[i] * count + white.used[j]]
        white.factor[i * size + i] = white.factor[i * size + i] * fmax(scales[white.used[i]], 1) ** 2 + more[white.used[i]]
    factorise(white.factor, size)
    white.size, white.known = size, 0


cdef inline double whiten(const Whitening* white, const double* vector, double* out) noexcept nogil:
    """Without what is accounted for. Gives its squared length, or 0 if only rounding is left."""
    cdef int i, direction, size = white.size
    cdef double along, whole, left
    for i in range(size):
        out[i] = vector[white.used[i]]
    solve_lower(white.factor, size, out)
    whole = dot(out, out, size)
    for direction in range(white.known):
        along = dot(out, white.explained + direction * size, size)
        for i in range(size):
            out[i] -= along * white.explained[direction * size + i]
    left = dot(out, out, size)
    return left if left > 1e-9 * whole else 0


cdef inline void account_for(Whitening* white, const double* signature) noexcept nogil:
    cdef double direction[MAX_INSTRUMENTS]
    cdef double length = sqrt(whiten(white, signature, direction))
    cdef int i
    if length and white.known < white.size:
        for i in range(white.size):
            white.explained[white.known * white.size + i] = direction[i] / length
        white.known += 1


cdef inline Explanation explain(const Whitening* white, const double* signature, const double* departures) noexcept nogil:
    """By one cause of unknown size, which moves the residuals as its signature says. `departures` are whitened."""
    cdef double direction[MAX_INSTRUMENTS]
    cdef double information = whiten(white, signature, direction)
    if not information:
        return Explanation(0, 0, INFINITY)
    cdef double along = dot(direction, departures, white.size)
    return Explanation(along * along / information / 2, along / information, 1 / sqrt(information))


cdef double explain_by_plant(Whitening* white, const double* changes, int count, int width, const double* departures) noexcept nogil:
    """The plant may change in several ways at once, if each further one would be an alarm by itself. By matching pursuit."""
    cdef double total = 0, most, score
    cdef int change, best = 0, known = white.known, taken
    for taken in range(count):
        most = 0
        for change in range(count):
            score = explain(white, changes + change * width, departures).score
            if score > most:
                most, best = score, change
        if most <= ALARM_SCORE * (taken > 0):
            break
        total += most - ALARM_SCORE * (taken > 0)
        account_for(white, changes + best * width)
    white.known = known
    return total
