# Delay ring buffers, filters and normalisation. program.Step says what each operation means.

cdef enum Operation:
    INPUT, SUM, PRODUCT, RATIO, LAG, FILTER, FIRST, AGE, CURVE, WITHIN, LEAST, MOST, MEAN, MEDIAN, LOGARITHM, EXPONENTIAL

OPERATIONS = (
    "input", "sum", "product", "ratio", "lag", "filter", "first", "age", "curve", "within", "min", "max", "mean", "median",
    "log", "exp",
)


cdef struct Ring:
    uint32_t start
    uint32_t mask  # sizes are powers of two, so that one counter serves all rings


cdef struct Term:
    Ring ring
    uint32_t delay


cdef struct Instruction:
    Operation operation
    Ring ring
    Term* terms
    double* numbers
    int term_count
    int number_count


cdef inline char* address(bytearray memory):
    return memory


cdef inline double between(double x, double low, double high) noexcept nogil:
    return fmin(fmax(x, low), high)


cdef inline double recall(const double* values, uint32_t now, const Term* term) noexcept nogil:
    return values[term.ring.start + ((now - term.delay) & term.ring.mask)]


cdef inline double along_curve(double x, const double* xs, int points) noexcept nogil:
    cdef const double* ys = xs + points
    cdef int i
    if isnan(x):
        return x
    if x <= xs[0]:
        return ys[0]
    for i in range(1, points):
        if x < xs[i]:
            return ys[i - 1] + (x - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])
    return ys[points - 1]


cdef double summary(const Instruction* instruction, const double* values, uint32_t now) noexcept nogil:
    cdef double ordered[1000]  # program.MAX_MEMBERS
    cdef double x, total = 0
    cdef int i, place, count = 0
    for i in range(instruction.term_count):
        x = recall(values, now, &instruction.terms[i])
        if not isnan(x):
            place = count
            while place and ordered[place - 1] > x:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = x
            count += 1
            total += x
    if 2 * count < instruction.term_count:
        return NAN
    return total / count if instruction.operation == MEAN else (ordered[(count - 1) // 2] + ordered[count // 2]) / 2


@cython.final
cdef class Evaluator:
    """Computes a manifest's `Program`, one row at a time, for the gateway and the trainer alike."""

    cdef readonly bytearray memory  # all that changes from scan to scan
    cdef readonly int width, output_count
    cdef tuple tables
    cdef Instruction* instructions
    cdef Term* outputs
    cdef int step_count
    cdef uint32_t* now  # and after it, the scans since the start
    cdef double* kept
    cdef double* values

    def __init__(self, program):
        steps = program.steps
        self.width, self.step_count, self.output_count = program.width, len(steps), len(program.outputs)
        self.tables = (
            bytearray(len(steps) * sizeof(Instruction)),
            bytearray((sum([len(step.sources) for step in steps]) + self.output_count) * sizeof(Term)),
            bytearray(sum([len(step.numbers) for step in steps]) * sizeof(double)),
        )
        self.instructions = <Instruction*>address(self.tables[0])
        cdef Term* term = <Term*>address(self.tables[1])
        cdef double* number = <double*>address(self.tables[2])
        cdef uint32_t start = 0, size
        cdef int place
        for place, (step, depth) in enumerate(zip(steps, program.depths())):
            size = 1 << depth.bit_length()
            self.instructions[place] = Instruction(
                OPERATIONS.index(step.op), Ring(start, size - 1), term, number, len(step.sources), len(step.numbers)
            )
            start += size
            for source, delay in zip(step.sources, step.delays):
                term[0] = Term(self.instructions[<int>source].ring, delay)
                term += 1
            for each in step.numbers:
                number[0] = each
                number += 1
        self.outputs = term
        for place, source in enumerate(program.outputs):
            self.outputs[place] = Term(self.instructions[<int>source].ring, 0)
        self.memory = bytearray(np.full(1 + self.step_count + start, np.nan).tobytes())
        self.now = <uint32_t*>address(self.memory)
        self.kept = <double*>address(self.memory) + 1
        self.values = self.kept + self.step_count

    cdef void step(self, const float* row, bint restart, float* out) noexcept nogil:
        """A restart forgets the past, as if this row had always stood."""
        cdef Instruction* instruction
        cdef double* values = self.values
        cdef uint32_t now = self.now[0] + 1, age = 1 if restart else min(self.now[1], 1u << 30) + 1, slot
        cdef double x, other, rate, mean_rate = 1.0 / age
        cdef int place, i
        self.now[0], self.now[1] = now, age
        if restart:
            for place in range(self.step_count):
                self.kept[place] = NAN
        for place in range(self.step_count):
            instruction = &self.instructions[place]
            if instruction.operation == SUM:
                x = instruction.numbers[instruction.term_count]
                for i in range(instruction.term_count):
                    x += instruction.numbers[i] * recall(values, now, &instruction.terms[i])
            elif instruction.operation == INPUT:
                x = row[<int>instruction.numbers[0]]
            else:
                x = recall(values, now, instruction.terms)
                if instruction.operation == LAG or instruction.operation == FILTER:
                    rate = instruction.numbers[0]
                    if instruction.operation == FILTER and rate < mean_rate:
                        rate = mean_rate
                    if isnan(x):
                        x = self.kept[place]
                    elif isfinite(self.kept[place]):
                        x += (1 - rate) * (self.kept[place] - x)
                    self.kept[place] = x
                elif instruction.operation == PRODUCT:
                    x *= recall(values, now, &instruction.terms[1])
                elif instruction.operation == RATIO:
                    x /= recall(values, now, &instruction.terms[1])
                elif instruction.operation == FIRST:
                    for i in range(1, instruction.term_count):
                        if isnan(x):
                            x = recall(values, now, &instruction.terms[i])
                elif instruction.operation == AGE:
                    x = 0 if not isnan(x) else 1 if isnan(self.kept[place]) else self.kept[place] + 1
                    self.kept[place] = x
                elif instruction.operation == CURVE:
                    x = along_curve(x, instruction.numbers, instruction.number_count // 2)
                elif instruction.operation == WITHIN:
                    x = x if instruction.numbers[0] <= x <= instruction.numbers[1] else NAN
                elif instruction.operation == LEAST or instruction.operation == MOST:
                    for i in range(1, instruction.term_count):
                        other = recall(values, now, &instruction.terms[i])
                        if isnan(other) or (other < x if instruction.operation == LEAST else other > x):
                            x = other
                elif instruction.operation == LOGARITHM:
                    x = log(x)
                elif instruction.operation == EXPONENTIAL:
                    x = exp(x)
                else:
                    x = summary(instruction, values, now)
            values[instruction.ring.start + (now & instruction.ring.mask)] = x
            if restart:
                for slot in range(instruction.ring.mask + 1):
                    values[instruction.ring.start + slot] = x
        for i in range(self.output_count):
            out[i] = <float>recall(values, now, &self.outputs[i])

    def run(self, const float[:, ::1] rows, const uint8_t[::1] restarts):
        """The outputs for many rows."""
        if rows.shape[1] != self.width or restarts.shape[0] != rows.shape[0]:
            raise ValueError("the rows do not fit the program")
        outputs = np.empty((rows.shape[0], self.output_count), np.float32)
        cdef float[:, ::1] out = outputs
        cdef Py_ssize_t row
        with nogil:
            for row in range(rows.shape[0]):
                self.step(&rows[row, 0], restarts[row], &out[row, 0])
        return outputs
