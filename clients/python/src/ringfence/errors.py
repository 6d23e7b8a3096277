"""The one error that the server's refusals and failures become."""

import httpx

from .schema import Problem


class RingfenceError(Exception):
    """A problem that the server reported. `code` is stable, and `field` is the part of the request at fault.

    The client adds two codes: `unexpected_reply` for a redirect or a proxy's page, and `incomplete_stream`.
    """

    def __init__(self, status: int, code: str, detail: str, field: str | None = None) -> None:
        super().__init__(status, code, detail, field)
        self.status, self.code, self.detail, self.field = status, code, detail, field

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


def error_of(problem: Problem) -> RingfenceError:
    return RingfenceError(problem["status"], problem["code"], problem["detail"], problem.get("field"))


def raise_unless_done(reply: httpx.Response) -> None:
    if reply.is_success:
        return
    reply.read()
    if reply.headers.get("Content-Type") == "application/problem+json":
        raise error_of(reply.json())
    raise RingfenceError(reply.status_code, "unexpected_reply", f"HTTP {reply.status_code} is not Ringfence's reply")
