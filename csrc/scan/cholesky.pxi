# Small symmetric positive-definite systems, by Cholesky's factor L. Only the lower triangle is read.

cdef inline void factorise(double* matrix, int size) noexcept nogil:
    """In place. The diagonal holds the inverses of L's."""
    cdef int i, j, k
    cdef double rest
    for i in range(size):
        for j in range(i + 1):
            rest = matrix[i * size + j]
            for k in range(j):
                rest -= matrix[i * size + k] * matrix[j * size + k]
            matrix[i * size + j] = rest * matrix[j * size + j] if j < i else 1 / sqrt(rest)


cdef inline void solve_lower(const double* factor, int size, double* x) noexcept nogil:
    cdef int i, k
    for i in range(size):
        for k in range(i):
            x[i] -= factor[i * size + k] * x[k]
        x[i] *= factor[i * size + i]


cdef inline void solve_upper(const double* factor, int size, double* x) noexcept nogil:
    cdef int i, k
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            x[i] -= factor[k * size + i] * x[k]
        x[i] *= factor[i * size + i]
