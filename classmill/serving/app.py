"""The routes of `classmill serve`."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from classmill.adapters.desk import Desk
from classmill.adapters.orders import Judgement
from classmill.core.errors import ClassmillError, UsageError
from classmill.serving.door import Door, Json, overloaded, refusal
from classmill.serving.load import Load
from classmill.serving.messages import (
    Answers,
    Dataset,
    Judgements,
    Refusal,
    Served,
    without_messages,
)
from classmill.version import __version__

_REFUSALS = {
    400: "The body is not JSON",
    401: "No token, or a wrong one",
    404: "No such benchmark is served",
    411: "No Content-Length",
    413: "The body is too large",
    422: "A field is wrong, or there is no such problem",
    429: "The queue is full: wait for Retry-After seconds",
    500: "A fault of the server's, and no answer's. It is safe to ask again",
}
_UNTOLD = "The server's log has the cause, which may quote the hidden tests."


def app_for(
    desks: Mapping[str, Desk],
    token: str,
    queue: int,
    tells_messages: bool,
    log: Callable[[str], None],
) -> ASGIApp:
    load = Load(queue)
    app = FastAPI(
        title="classmill",
        summary="Rewards for answers to a benchmark's problems",
        version=__version__,
        redoc_url=None,
        default_response_class=Json,
    )
    refusals: dict[int | str, dict[str, Any]]
    refusals = {key: {"model": Refusal, "description": text} for key, text in _REFUSALS.items()}
    # The door checks the token. This puts it on the OpenAPI page.
    routes = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))], responses=refusals)

    def desk_of(benchmark: str) -> Desk:
        if benchmark not in desks:
            raise HTTPException(404, f"This server has {', '.join(desks)}, not {benchmark!r:.80}.")
        return desks[benchmark]

    def told(fault: str) -> str:
        log(f"Fault: {fault}")
        return fault if tells_messages else _UNTOLD

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(load.registry), media_type=CONTENT_TYPE_LATEST)

    @routes.get("/benchmarks", response_model=list[Served])
    async def benchmarks() -> Json:
        return Json([desk.benchmark.description() for desk in desks.values()])

    @routes.get("/benchmarks/{benchmark}/dataset", response_model=Dataset)
    def dataset(
        benchmark: str,
        split: Literal["train", "test"] | None = None,
        test_share: Annotated[float, Query(gt=0, lt=1)] = 0.2,
        checked: bool = False,
        docs: Literal["all", "full", "partial", "none"] = "all",
        context: Literal["file", "project"] = "project",
    ) -> Json:
        """The prompts, as `Grader.dataset` gives them."""
        rows, faults = desk_of(benchmark).dataset(split, test_share, checked, docs, context)
        left_out = {
            key: told(why) if tells_messages else f"{key}. {told(why)}"
            for key, why in faults.items()
        }
        return Json({"rows": rows, "left_out": left_out})

    @routes.post("/benchmarks/{benchmark}/grade", response_model=Judgements)
    async def grade(benchmark: str, body: Answers, request: Request) -> Json:
        """Nothing is stored, so it is safe to send a request again."""
        desk, count = desk_of(benchmark), len(body.answers)
        if seconds := load.wait_for(count):
            return overloaded(seconds)
        given = [one.model_dump() for one in body.answers]
        asked = [one["task_id"] for one in given], [one.get("completion", one) for one in given]
        load.queued += count
        try:
            with load.seconds.time():
                futures = await run_in_threadpool(desk.submit, *asked, body.wanted)
                found = await _unless_abandoned(futures, request)
        finally:
            load.queued -= count
        load.record(benchmark, found)
        shown = found if tells_messages else map(without_messages, found)
        return Json({"judgements": list(map(vars, shown))})

    @app.exception_handler(ClassmillError)
    async def on_fault(_: Request, error: ClassmillError) -> Json:
        if isinstance(error, UsageError):
            return refusal(422, str(error))
        return refusal(500, f"The server cannot grade this now. {told(str(error))}")

    @app.exception_handler(HTTPException)
    async def on_refusal(_: Request, error: HTTPException) -> Json:
        return refusal(error.status_code, error.detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def on_bad_request(_: Request, error: RequestValidationError) -> Json:
        if isinstance(error.body, bytes):  # it has not been parsed
            return refusal(400, "Send the body as JSON, with Content-Type: application/json.")
        if (first := error.errors()[0])["type"] == "json_invalid":
            return refusal(400, f"The body is not valid JSON: {first['ctx']['error']}.")
        causes = (f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors()[:4])
        return refusal(422, "; ".join(causes)[:1000])

    app.include_router(routes)
    return _counting_errors(Door(app, token), load)


def _counting_errors(app: ASGIApp, load: Load) -> ASGIApp:
    async def counting(scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message.get("status", 0) >= 400:
                load.refusals.labels(message["status"]).inc()
            await send(message)

        await app(scope, receive, sending)

    return counting


async def _unless_abandoned(
    futures: Sequence[Future[Judgement]], request: Request
) -> list[Judgement]:
    """After a fault, or once the client has gone, the answers that still wait are dropped."""
    work = asyncio.gather(*map(asyncio.wrap_future, dict.fromkeys(futures)))
    gone: asyncio.Future[Any] = asyncio.ensure_future(request.receive())  # the body has been read
    try:
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise HTTPException(499, "The client has gone.")
        work.result()
        return [one.result() for one in futures]
    finally:
        gone.cancel()
        work.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
        for one in futures:
            one.cancel()
