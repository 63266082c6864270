# The network's part in a scan. A call of onnxruntime costs more than a small network, so a replay runs it once,
# on the features that it foresees. A scan whose features turn out otherwise runs it by itself.

@cython.final
cdef class Inference:
    cdef object run_bound, run_on
    cdef float[::1] features, estimates  # the buffers that onnxruntime is bound to
    cdef const float[:, ::1] foreseen_features, foreseen_estimates
    cdef Py_ssize_t row  # of those, the one for this scan; -1 outside a replay

    def __init__(self, network):
        self.run_bound, self.run_on = network.run, network.run_on
        self.features, self.estimates = network.input[0], network.output[0]
        self.end_replay()

    cdef run_ahead(self, features):
        self.foreseen_features, self.foreseen_estimates = features, self.run_on(features)

    cdef end_replay(self):
        self.foreseen_features, self.foreseen_estimates, self.row = None, None, -1

    cdef inline int run(self) except -1 nogil:
        if self.row >= 0 and not memcmp(&self.features[0], &self.foreseen_features[self.row, 0], 4 * self.features.shape[0]):
            memcpy(&self.estimates[0], &self.foreseen_estimates[self.row, 0], 4 * self.estimates.shape[0])
        else:
            with gil:
                self.run_bound()
        return 0
