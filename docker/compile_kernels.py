"""Compile what the server compiles at its first start, into XDG_CACHE_HOME."""

import torch

from motecast.service.catalogue import Catalogue
from motecast.service.engine.warming import warm_up

warm_up(Catalogue(torch.device("cpu")))
