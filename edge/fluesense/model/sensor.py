"""A soft sensor: readings in, a graded estimate out. It has no socket and no clock."""

import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from fluesense._scan import Bit, Core, Output, result_type
from fluesense.errors import InputError
from fluesense.files import read_limited
from fluesense.messages import _
from fluesense.model.advice import LAW
from fluesense.model.file import MAX_MODEL_BYTES, unseal
from fluesense.model.manifest import Manifest, Vectors
from fluesense.model.members import with_repairs
from fluesense.model.migration import with_validation, without_repairs
from fluesense.model.network import Network
from fluesense.model.old_states import restore_old
from fluesense.model.what_if import what_if

STATE_VERSION = 4
CRC_BYTES = 4
ADVICE_TOLERANCE = 2e-3  # of the largest in the test vectors: room for another processor's rounding
REPLAY_CHUNK_ROWS = 1024  # keeps a chunk's features and activations in the processor's cache


class Sensor(Core):
    """Call `step` once each period, or `replay` on many rows; both give the same bits."""

    def __init__(self, manifest: Manifest, network: Network, checksum: str = "") -> None:
        super().__init__(manifest, network)
        self.manifest = manifest
        self.checksum = checksum
        self._network = network
        self._fresh = zlib.compress(self.state(), 1)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        return cls.from_bytes(read_limited(Path(path), MAX_MODEL_BYTES, _("model file")), str(path))

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "the model") -> Self:
        manifest, network, checksum = unseal(content, name)
        if manifest.format == 1:
            cls(without_repairs(manifest), network)._check_vectors(name)
            try:
                return cls(with_validation(manifest), network, checksum)
            except (ArithmeticError, TypeError, ValueError) as error:
                raise InputError(
                    _("{name}: faulty manifest of format 1; train it again", name=name)
                ) from error
        sensor = cls(manifest, network, checksum)
        sensor._check_vectors(name)
        # The vectors are of the formulas as they are written.
        repairing = with_repairs(manifest)
        return cls(repairing, network, checksum) if repairing.repairs else sensor

    def twin(self, manifest: Manifest | None = None) -> Self:
        """A fresh sensor of the same file, which takes little more memory than its state."""
        return type(self)(manifest or self.manifest, self._network.twin(), self.checksum)

    @property
    def model_id(self) -> int:
        """The checksum in 16 bits. Never 0, which cleared memory shows."""
        return int(self.checksum[:4], 16) or 1

    def replay(self, readings: np.ndarray) -> np.recarray:
        """Steps through rows x `tags`. A result has value, lower, upper, advice, reading, grade and bits."""
        results = np.empty(len(readings), result_type(len(self.reagents)))
        for start in range(0, len(readings), REPLAY_CHUNK_ROWS):
            chunk = slice(start, start + REPLAY_CHUNK_ROWS)
            with np.errstate(over="ignore"):
                rows = np.ascontiguousarray(readings[chunk], np.float32)
            self._replay_into(rows, results[chunk].view(np.uint8))
        return results.view(np.recarray)

    def what_if(self, changes: Mapping[str, float]) -> Output:
        """Where the target would settle after the last scan, were these inputs changed. No state changes."""
        return what_if(self, self.manifest, self._network, changes)

    def state(self) -> bytes:
        """Buffers, bias and interval, for `restore` on a sensor from the same file."""
        return _with_crc(b"".join([self._state_header(), *self.memories]))

    def restore(self, state: bytes) -> None:
        versions = range(1 if self.manifest.old_layout else STATE_VERSION, STATE_VERSION + 1)
        if not (
            version := next((each for each in versions if state.startswith(self._state_header(each))), 0)
        ):
            raise InputError(_("this state was saved by another model or another version of Fluesense"))
        # The scan core follows the indices in a state unchecked. Version 1 had no checksum.
        sealed = state if version == 1 else state[:-CRC_BYTES]
        try:
            if version > 1 and state != _with_crc(sealed):
                raise ValueError("damaged")
            content = sealed.removeprefix(self._state_header(version))
            self._fill(content if version == STATE_VERSION else self._upgraded(version, content))
        except ValueError as error:
            raise InputError(
                _("this state is damaged, or was saved by another version of Fluesense")
            ) from error
        self.last_output = Output(bits=Bit.WARMING_UP)

    def _fill(self, content: bytes) -> None:
        memories, start = self.memories, 0
        if len(content) != sum(map(len, memories)):
            raise ValueError("another layout")
        for memory in memories:
            memory[:] = content[start : start + len(memory)]
            start += len(memory)

    def _upgraded(self, version: int, content: bytes) -> bytes:
        """By way of a twin, so that a state that does not fit changes nothing here."""
        assert self.manifest.old_layout
        twin, programs = self.twin(), self.manifest.advice.programs if self.manifest.advice else []
        restore_old(twin, self.manifest.old_layout, programs, version, content)
        return b"".join(twin.memories)

    def reset(self) -> None:
        self.restore(zlib.decompress(self._fresh))

    def forget(self, paused_s: float = 0.0) -> None:
        """After a long pause, of at least that length: starts afresh, but a suspect instrument stays suspect,
        and an absorber keeps its motors' timers and what it has learnt of its pumps."""
        lasting = [
            *(self.lasting if self.suspects or self.doubts else ()),
            *self.catalysts,
            *(self.absorber.lasting if self.absorber else ()),
        ]
        kept = [bytes(memory) for memory in lasting]
        self.reset()
        for memory, content in zip(lasting, kept, strict=True):
            memory[:] = content
        if self.absorber:
            self.absorber.motors.pause(paused_s, at_least=True)

    def _state_header(self, version: int = STATE_VERSION) -> bytes:
        return f"{version}:{self.checksum}:".encode()

    def _check_vectors(self, name: str) -> None:
        if (vectors := self.manifest.vectors) is None:
            raise InputError(_("{name}: has no test vectors; train it again", name=name))
        try:
            outputs = [self.scan(row) for row in np.array(vectors.readings, float)]
            values = [each.value for each in outputs]
            same = np.allclose(
                values, np.array(vectors.values, float), 1e-5, vectors.tolerance, equal_nan=True
            ) and self._advises_as(vectors, outputs)
        except Exception as error:  # some graphs load, and fail only when run
            raise InputError(
                _("{name}: fails on its test vectors ({error}); train it again", name=name, error=error)
            ) from error
        if not same:
            raise InputError(
                _(
                    "{name}: its test vectors give other values here than in training; install the same "
                    "Fluesense on both machines, or train it again",
                    name=name,
                )
            )
        self.reset()

    def _advises_as(self, vectors: Vectors, outputs: list[Output]) -> bool:
        """Another law's vectors bind nothing, so that a new law locks out no stored model."""
        advice = self.manifest.advice
        if vectors.law != LAW or not (
            vectors.advices and self.manifest.accepted and advice and advice.advises
        ):
            return True
        wanted = np.array(vectors.advices, float)
        given = np.array([[*each.advices.values()] for each in outputs[-len(wanted) :]], float)
        room = ADVICE_TOLERANCE * np.abs(np.nan_to_num(wanted)).max()
        return np.allclose(given, wanted, 0, room, equal_nan=True)


def _with_crc(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(CRC_BYTES)
