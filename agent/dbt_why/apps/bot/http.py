"""The HTTP endpoints. An endpoint whose secret is not set is not served."""

from collections.abc import Callable
from functools import partial

from slack_bolt import App, BoltRequest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from dbt_why.apps.bot.events import SlackEvent
from dbt_why.apps.bot.intake import Accept
from dbt_why.apps.bot.webhooks import WEBHOOKS, Webhook
from dbt_why.base.limits import REQUEST_BYTES

Health = Callable[[], dict[str, object]]


def http_app(
    bolt: App | None, is_from_slack: Callable[[bytes, Request], bool], accept: Accept, health: Health
) -> Starlette:
    async def from_slack(request: Request) -> Response:
        assert bolt
        if not is_from_slack(body := await _body(request), request):
            raise HTTPException(401)
        done = await run_in_threadpool(bolt.dispatch, BoltRequest(body=body.decode(), headers=dict(request.headers)))
        return Response(done.body, done.status, done.first_headers_without_set_cookie())

    async def from_service(webhook: Webhook, request: Request) -> Response:
        body = await _body(request)
        if not webhook.is_authentic(webhook.secret, request.headers.get("authorization", "").encode("latin-1"), body):
            raise HTTPException(401)
        try:
            found = webhook.job_run(body)
        except ValueError:
            raise HTTPException(400) from None
        if found:
            await run_in_threadpool(accept, found[0], SlackEvent(kind="job-run", user=webhook.service, text=found[1]))
        return Response()

    def healthz(_: Request) -> Response:
        state = health()
        return JSONResponse(state, 200 if state["ok"] else 503)

    routes = [Route("/healthz", healthz)]
    if bolt:
        routes.append(Route("/slack/events", from_slack, methods=["POST"]))
    routes += [
        Route(f"/webhooks/{name}", partial(from_service, webhook), methods=["POST"])
        for name, webhook in WEBHOOKS.items()
        if webhook.secret
    ]
    return Starlette(routes=routes)


async def _body(request: Request) -> bytes:
    body = bytearray()
    async for block in request.stream():
        body += block
        if len(body) > REQUEST_BYTES:
            raise HTTPException(413)
    return bytes(body)
