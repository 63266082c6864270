"""The model file: an ONNX graph whose metadata end in the manifest and a SHA-256 of all before it."""

import hashlib
import json

from pydantic import ValidationError

from fluesense.config import describe
from fluesense.errors import InputError
from fluesense.messages import _
from fluesense.model.advice_migration import with_linear_response
from fluesense.model.manifest import FORMAT_VERSION, Manifest
from fluesense.model.migration import from_format_1
from fluesense.model.network import Network
from fluesense.model.old_states import old_layout
from fluesense.model.protobuf import field
from fluesense.model.validation_migration import migrated_validation

MAX_MODEL_BYTES = 200_000_000
MANIFEST_KEY, CHECKSUM_KEY = "fluesense.manifest", "fluesense.sha256"
DIGEST_LENGTH = 64
_METADATA_FIELD = 14  # of ModelProto; protobuf merges fields that are appended to a message


def _entry(key: str, text: str) -> bytes:
    return field(_METADATA_FIELD, field(1, key) + field(2, text))


_CHECKSUM_HEADER = _entry(CHECKSUM_KEY, "0" * DIGEST_LENGTH)[:-DIGEST_LENGTH]


def seal(graph: bytes, manifest_json: str) -> bytes:
    body = graph + _entry(MANIFEST_KEY, manifest_json)
    return body + _entry(CHECKSUM_KEY, hashlib.sha256(body).hexdigest())


def _split(body: bytes) -> tuple[bytes, str]:
    """Undoes `seal`. Given the manifest too, onnxruntime would keep several copies of it."""
    tail = body.rpartition(field(1, MANIFEST_KEY))[2]
    length_end = next(place for place, byte in enumerate(tail) if place and byte <= 0x7F)
    manifest_json = tail[length_end + 1 :].decode()
    return body.removesuffix(_entry(MANIFEST_KEY, manifest_json)), manifest_json


def unseal(content: bytes, name: str) -> tuple[Manifest, Network, str]:
    """The manifest, the network and the checksum of an intact file."""
    body, header, digest = content.rpartition(_CHECKSUM_HEADER)
    if not header:
        raise InputError(
            _(
                "{name}: not a Fluesense model, or cut short (it ends in no checksum); copy it again from "
                "the workstation, or make it with `fluesense train`",
                name=name,
            )
        )
    if hashlib.sha256(body).hexdigest().encode() != digest:
        raise InputError(
            _("{name}: its checksum does not match, so it is damaged or was edited; copy it again", name=name)
        )
    try:
        graph, manifest_json = _split(body)
        network, fields = Network(graph), json.loads(manifest_json)
        version = int(fields["format"])
        fields = from_format_1(fields) if version == 1 else fields
        if version <= 2:
            fields = with_linear_response(fields | {"old_layout": old_layout(fields)})
            fields["validation"] = migrated_validation(fields)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError(
            _(
                "{name}: cannot be loaded ({error}); upgrade Fluesense or train it again",
                name=name,
                error=error,
            )
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(
            _(
                "{name}: has format {version}, newer than this Fluesense reads ({format_version}); upgrade "
                "Fluesense",
                name=name,
                version=version,
                format_version=FORMAT_VERSION,
            )
        )
    try:
        manifest = Manifest.model_validate(fields)
    except ValidationError as error:
        raise InputError(
            _("{name}: faulty manifest: {fault}; train it again", name=name, fault=describe(error))
        ) from error
    if (network.input.size, network.output.size) != (
        len(manifest.features.outputs),
        manifest.network_outputs,
    ):
        raise InputError(_("{name}: its network does not fit its manifest; train it again", name=name))
    return manifest, network, digest.decode()
