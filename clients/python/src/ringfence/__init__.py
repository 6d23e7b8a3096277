"""A typed client for Ringfence. It decides nothing: labels, lineage and access are the server's.

Requests and replies are plain dictionaries, described in `ringfence.schema`.
"""

from .client import Ringfence
from .errors import RingfenceError
from .events import AskEvent

__all__ = ["AskEvent", "Ringfence", "RingfenceError"]
