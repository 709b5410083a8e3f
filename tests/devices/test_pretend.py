"""The pretend GPU has CUDA's rules. On a real one, the same cases check that these are its rules."""

import numpy as np
import pytest
import torch

from tests.devices.pretend import RefusedError


def backward_in_eval_mode(there, here):
    torch.nn.LSTM(3, 2).to(there.device).eval()(there)[0].sum().backward()


REFUSED = {
    "a sum across devices": lambda there, here: there + here,
    "a sum with a view of a result": lambda there, here: (2 * there).T[1:] + here[1:],
    "a sum with an array": lambda there, here: there + here.numpy(),
    "a new tensor without a device": lambda there, here: torch.cat([there, torch.zeros(3, 3)]),
    "numpy": lambda there, here: there.numpy(),
    "numpy by itself": lambda there, here: np.sort(there),
    "a module that was not moved": lambda there, here: torch.nn.Linear(3, 3)(there),
    "inputs that were not moved": lambda there, here: torch.nn.Linear(3, 3).to(there.device)(here),
    "an index on the GPU": lambda there, here: here[there.long()],
    "index_select from the CPU": lambda there, here: there.index_select(0, torch.arange(2)),
    "scattering from the CPU": lambda there, here: there.__setitem__(np.arange(3), here),
    "a running total on the CPU": lambda there, here: torch.zeros(()).add_(there.sum()),
    "the CPU's generator": lambda there, here: torch.randn(3, device=there.device, generator=torch.Generator()),
    "a product of integers": lambda there, here: there.long() @ there.long(),
    "an LSTM's backward pass in eval mode": backward_in_eval_mode,
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("mistake", REFUSED)
def test_it_refuses(mistake, gpu):
    REFUSED[mistake](torch.ones(3, 3), torch.ones(3, 3))
    with pytest.raises((RefusedError, RuntimeError, TypeError), match=r"(?i)cuda|cudnn|device"):
        REFUSED[mistake](torch.ones(3, 3, device=gpu), torch.ones(3, 3))


def test_it_takes_scalars_indices_and_copies_from_the_cpu(gpu):
    here = torch.arange(4.0)
    there = here.to(gpu).mul_(torch.tensor(2.0))
    there[:2] = here[2:]
    assert (there.device.type, here.device.type) == ("cuda", "cpu")
    assert there[torch.tensor([1, 3])].cpu().numpy().tolist() == [3, 6]
    assert here.tolist() == [0, 1, 2, 3]
