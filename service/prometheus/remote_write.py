"""Reading a remote-write 1.0 request: protobuf in snappy's block format."""

from collections import defaultdict
from typing import Any

import cramjam
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from motecast.service.errors import MalformedError, TooLargeError
from motecast.service.limits import MAX_BODY_BYTES, MAX_BODY_VALUES, MAX_MAGNITUDE, MAX_ROWS
from motecast.service.prometheus.naming import id_of
from motecast.service.series.delivery import SOLE_TARGET, Delivery
from motecast.service.timeline.stamps import EARLIEST, LATEST

_Field = descriptor_pb2.FieldDescriptorProto

# The fields that are read, numbered from 1 as the specification has them. A name is a repeated message.
_MESSAGES: dict[str, dict[str, Any]] = {
    "Label": {"name": _Field.TYPE_STRING, "value": _Field.TYPE_STRING},
    "Sample": {"value": _Field.TYPE_DOUBLE, "timestamp": _Field.TYPE_INT64},
    "TimeSeries": {"labels": "Label", "samples": "Sample"},
    "WriteRequest": {"timeseries": "TimeSeries"},
}


def _request_class() -> Any:
    file, pool = (
        descriptor_pb2.FileDescriptorProto(name="remote_write", syntax="proto3"),
        descriptor_pool.DescriptorPool(),
    )
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, (name, kind) in enumerate(fields.items(), start=1):
            if isinstance(kind, str):
                message.field.add(name=name, number=number, type_name=kind, label=_Field.LABEL_REPEATED)
            else:
                message.field.add(name=name, number=number, type=kind)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("WriteRequest"))


WriteRequest = _request_class()


def parse_write(body: bytes) -> dict[str, Delivery]:
    """The samples of each series. Infinities and NaN, which stale markers are, are skipped."""
    try:
        if cramjam.snappy.decompress_raw_len(body) > MAX_BODY_BYTES:
            raise TooLargeError(f"unpacked, the body is over {MAX_BODY_BYTES // 2**20} MiB; lower max_samples_per_send")
        unpacked = bytes(cramjam.snappy.decompress_raw(body))
        # Each message starts with one of these two tags, and an empty one takes 20 times its size once parsed.
        if unpacked.count(0x0A) + unpacked.count(0x12) > MAX_BODY_VALUES:
            raise TooLargeError(f"the request has over {MAX_BODY_VALUES:,} fields; lower max_samples_per_send")
        request = WriteRequest.FromString(unpacked)
    except (cramjam.DecompressionError, DecodeError) as error:
        raise MalformedError(f"the body is not a snappy-compressed remote-write request: {error}") from None
    if len(request.timeseries) > MAX_ROWS or sum(len(series.samples) for series in request.timeseries) > MAX_ROWS:
        raise TooLargeError(f"the request has over {MAX_ROWS:,} samples; lower max_samples_per_send")
    samples = defaultdict[str, dict[int, float]](dict)
    for series in request.timeseries:
        found = samples[id_of({label.name: label.value for label in series.labels})]
        for sample in series.samples:
            if not EARLIEST <= 1000 * sample.timestamp <= LATEST:
                raise MalformedError(f"a sample's timestamp is {sample.timestamp}, which is no time in milliseconds")
            if abs(sample.value) <= MAX_MAGNITUDE:
                found[1000 * sample.timestamp] = sample.value
    return {series_id: _delivery_of(found) for series_id, found in samples.items() if found}


def _delivery_of(samples: dict[int, float]) -> Delivery:
    stamps, values = np.array(list(samples), np.int64), np.array(list(samples.values()))
    return Delivery(np.arange(len(stamps)), stamps, np.zeros_like(stamps), {SOLE_TARGET: values}, {})
