"""These tests use the GPU if there is one, and otherwise the pretend one."""

from contextlib import nullcontext

import pytest
import torch

from motecast.models.devices import choose_device
from tests.devices.pretend import pretend_gpu


@pytest.fixture
def gpu():
    with nullcontext() if torch.cuda.is_available() else pretend_gpu():
        yield choose_device("cuda")


@pytest.fixture
def pretend():
    if torch.cuda.is_available():
        pytest.skip("the pretend GPU would be mixed up with the real one")
    with pretend_gpu() as mode:
        yield mode
