"""The models that a server or a command can use: the shipped one, and the folders under --models."""

import time
from pathlib import Path
from typing import Any, NamedTuple

import torch

from motecast.models.devices import CPU, choose_device
from motecast.models.drift.monitored import Monitored
from motecast.models.errors import ModelError
from motecast.models.folders import DESCRIPTION_FILE, SHIPPED, WEIGHTS_FILE, SavedModel, read_model
from motecast.models.forecaster import Forecaster
from motecast.models.loading import forecaster_of
from motecast.models.routing import Routed
from motecast.service.errors import NotReadyError

DEFAULT = "default"
RECHECK_SECONDS = 1.0


class _Loaded(NamedTuple):
    forecaster: Monitored
    description: dict[str, Any]
    file_times: tuple[int, ...]
    checked_at: float


class Catalogue:
    """Loads a model when it is first asked for, and again when its files change."""

    def __init__(self, device: torch.device, folder: Path | None = None, *, routes: bool = False) -> None:
        self.device = device
        self._routes = routes
        self.folder = folder
        self._loaded: dict[str, _Loaded] = {}
        self._added: dict[str, Monitored] = {}
        self._fixed_folders = {DEFAULT: SHIPPED / DEFAULT}

    @classmethod
    def on(cls, device_name: str, folder: Path | None = None) -> "Catalogue":
        """For a value of --device. With a GPU, `auto` leaves to the CPU the calls that it does faster."""
        device = choose_device(device_name)
        return cls(device, folder, routes=device_name == "auto" and device != CPU)

    def build(self, saved: SavedModel) -> Forecaster:
        forecaster = forecaster_of(saved, self.device)
        return Routed(forecaster_of(saved, CPU), forecaster) if self._routes else forecaster

    def folders(self) -> dict[str, Path]:
        entries = sorted(self.folder.iterdir()) if self.folder and self.folder.is_dir() else []
        found = {
            entry.name: entry
            for entry in entries
            if (entry / DESCRIPTION_FILE).exists() or (entry / WEIGHTS_FILE).exists()
        }
        return found | self._fixed_folders

    def add_folder(self, name: str, folder: Path) -> None:
        self._fixed_folders[name] = folder

    def add(self, name: str, forecaster: Forecaster) -> None:
        """Offer a model that has no folder, such as a baseline."""
        self._added[name] = Monitored(forecaster)

    def get(self, name: str) -> Monitored:
        return self._added.get(name) or self._load(name).forecaster

    def find(self, name: str) -> Monitored | None:
        try:
            return self.get(name)
        except NotReadyError:
            return None

    def describe(self, name: str) -> dict[str, Any]:
        try:
            return {"name": name, **self._load(name).description}
        except NotReadyError as error:
            return {"name": name, "error": str(error)}

    def _load(self, name: str) -> _Loaded:
        loaded, now = self._loaded.get(name), time.monotonic()
        if loaded and (name == DEFAULT or now < loaded.checked_at + RECHECK_SECONDS):
            return loaded
        # Only a listed name leads to a path, so no name can reach outside the folder.
        folders = self.folders()
        if name not in folders:
            raise NotReadyError(
                f"there is no model {name!r}; the models are {', '.join(folders)}. "
                "Put its folder under --models, or set the series' model to one of these"
            )
        files = (folders[name] / DESCRIPTION_FILE, folders[name] / WEIGHTS_FILE)
        file_times = tuple(file.stat().st_ctime_ns for file in files if file.exists())
        if loaded is None or loaded.file_times != file_times:
            try:
                saved = read_model(folders[name])
                loaded = _Loaded(Monitored(self.build(saved)), saved.description, file_times, now)
            except ModelError as error:
                raise NotReadyError(f"model {name!r} cannot be used: {error}") from None
        self._loaded[name] = loaded._replace(checked_at=now)
        return loaded
