"""What a Prometheus series is called and set to in Motecast, whichever way it comes."""

from collections.abc import Mapping

from motecast.service.timeline.step import Step

DEFAULT_STEP = Step.parse("5min")
_COUNTER_ENDINGS = ("_total", "_count", "_sum", "_bucket")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})


def id_of(labels: Mapping[str, str]) -> str:
    """As Prometheus writes it: `name{a="x",b="y"}`, with the labels in order."""
    pairs = ",".join(f'{k}="{v.translate(_ESCAPES)}"' for k, v in sorted(labels.items()) if k != "__name__")
    name = labels.get("__name__", "")
    return f"{name}{{{pairs}}}" if pairs or not name else name


def settings_of(series_id: str, step: Step) -> dict[str, str]:
    """Samples are averaged into the step. Remote write carries no types, so a counter is known by its name."""
    is_counter = series_id.partition("{")[0].endswith(_COUNTER_ENDINGS)
    return {"freq": str(step), "aggregate": "mean"} | ({"kind": "counter"} if is_counter else {})
