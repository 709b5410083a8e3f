"""From a saved model to the forecaster that runs it."""

import torch

from motecast.models.errors import ModelError
from motecast.models.folders import SavedModel
from motecast.models.forecaster import Forecaster
from motecast.models.streaming.forecaster import StreamingForecaster
from motecast.models.windowed.encoders import ENCODERS
from motecast.models.windowed.forecaster import WindowedForecaster


def forecaster_of(saved: SavedModel, device: torch.device) -> Forecaster:
    try:
        if saved.description["encoder"] == "streaming":
            return StreamingForecaster(saved, device)
        if saved.description["encoder"] in ENCODERS:
            return WindowedForecaster(saved, device)
        if saved.description["encoder"] == "contrastive":
            raise ModelError(
                "it is a contrastive encoder, which does not forecast; "
                "build a model on it with motecast train FILE --encoder DIR"
            )
        raise ValueError(f"this release has no encoder {saved.description['encoder']!r}")
    except (torch.OutOfMemoryError, torch.AcceleratorError) as error:
        raise ModelError(f"the GPU cannot take it ({error}); free the GPU, or use --device cpu") from error
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"its description does not fit its weights ({error}); copy or train it again") from error
