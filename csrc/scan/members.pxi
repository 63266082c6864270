# Derived tags while a mean or a median may lack a member. fluesense.model.members makes the program.

@cython.final
cdef class Members:
    cdef Evaluator program
    cdef float[::1] said  # the derived tags, and then the doubt of each
    cdef double[::1] gains  # of each on the value
    cdef int first, count

    def __init__(self, manifest):
        self.program, self.first, self.count = Evaluator(manifest.repairs), len(manifest.tags), len(manifest.derived)
        self.said = np.zeros(2 * self.count, np.float32)
        self.gains = np.array([1 if tag.name == manifest.target else tag.influence.gain for tag in manifest.derived], float)

    cdef inline Checked check(self, Checks checks, float* row, float* real) noexcept nogil:
        """Fills in the row's derived tags first."""
        cdef Checked scan
        cdef double doubt
        cdef int place
        self.program.step(row, False, &self.said[0])
        for place in range(self.count):
            row[self.first + place] = self.said[place] if isfinite(self.said[place]) else NAN
        scan = checks.step(row, real)
        for place in range(self.count):
            doubt = self.gains[place] * self.said[self.count + place]
            if doubt > 0 and not isnan(real[self.first + place]):
                if doubt > fmax(scan.doubt, scan.lasting_doubt):
                    scan.doubt_tag = self.first + place
                scan.lasting_doubt = sqrt(scan.lasting_doubt * scan.lasting_doubt + doubt * doubt)
        return scan
