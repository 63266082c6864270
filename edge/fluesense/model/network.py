"""The ONNX graph, run on buffers that are bound once. The only module that imports onnxruntime."""

import os
from copy import copy
from functools import cached_property, partial
from typing import Self

import numpy as np

# onnxruntime sends telemetry unless this is set before its import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # its older telemetry, on Windows, ignores the variable

INPUT, OUTPUT = "features", "estimate"


class Network:
    def __init__(self, content: bytes) -> None:
        options = onnxruntime.SessionOptions()
        # More threads only spin on graphs this small, and an arena costs memory for each sensor.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
        self._bind()

    def twin(self) -> Self:
        """The same session, which takes most of the memory, with buffers of its own."""
        twin = copy(self)
        twin._bind()
        return twin

    def _bind(self) -> None:
        self.input = np.zeros((1, self._session.get_inputs()[0].shape[1]), np.float32)
        self.output = np.zeros((1, self._session.get_outputs()[0].shape[1]), np.float32)
        binding = self._session.io_binding()
        binding.bind_input(INPUT, "cpu", 0, np.float32, self.input.shape, self.input.ctypes.data)
        binding.bind_output(OUTPUT, "cpu", 0, np.float32, self.output.shape, self.output.ctypes.data)
        # No run options: given any, onnxruntime 1.32 raises and catches an exception in each call, at 24 µs.
        self.run = partial(self._session.run_with_iobinding, binding)

    def run_on(self, rows: np.ndarray) -> np.ndarray:
        """The bits that `run` would give for each row."""
        return self._in_one_batch(rows) if self._batches_exactly else self._row_by_row(rows)

    def _in_one_batch(self, rows: np.ndarray) -> np.ndarray:
        return self._session.run([OUTPUT], {INPUT: rows})[0].reshape(len(rows), self.output.size)

    def _row_by_row(self, rows: np.ndarray) -> np.ndarray:
        outputs = np.empty((len(rows), self.output.size), np.float32)
        for place, row in enumerate(rows):
            self.input[0] = row
            self.run()
            outputs[place] = self.output[0]
        return outputs

    @cached_property
    def _batches_exactly(self) -> bool:
        # Some operators, on some processors, add in another order for a single row.
        probe = np.sin(np.arange(131 * self.input.size, dtype=np.float32) ** 2).reshape(131, -1)
        return np.array_equal(self._in_one_batch(probe), self._row_by_row(probe))
