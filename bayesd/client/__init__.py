"""A client for the service. It loads no compiler, and NumPy only for data and draws."""

from bayesd.client.endpoints import Client
from bayesd.client.errors import ClientError, RequestRefused, ServiceError, StillRunning, Unreachable

__all__ = ["Client", "ClientError", "RequestRefused", "ServiceError", "StillRunning", "Unreachable"]
