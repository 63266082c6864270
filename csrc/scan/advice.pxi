# The reagent flow that brings the target to its set point.


@cython.final
cdef class Advisor:
    cdef readonly bytearray memory

    def __init__(self, manifest):
        self.memory = bytearray()

    cdef void step(self, const float* known, bint restart, Result* result) noexcept nogil:
        """`known` holds the real readings (NaN otherwise), then the network's outputs."""
