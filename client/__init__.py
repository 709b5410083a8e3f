"""A client for a Motecast server that takes and returns DataFrames."""

from motecast.client.client import Client
from motecast.client.transport import ClientError, RequestError, UnavailableError
from motecast.client.uploads import Receipt

__all__ = ["Client", "ClientError", "Receipt", "RequestError", "UnavailableError"]
