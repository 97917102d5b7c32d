"""The board: a live web view of the plan, the fleet and the tasks that need a person."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import APIRouter, FastAPI

from coordinator.server.board import actions, assets, pages, sessions
from coordinator.server.board.site import Site
from coordinator.server.store_pool import StorePool


def router(pool: StorePool) -> APIRouter:
    site = Site(pool)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await site.prepare()
        yield

    routes = APIRouter(include_in_schema=False, lifespan=lifespan)
    for path, page in pages.PAGES.items():
        routes.add_api_route(path, site.page_endpoint(page), methods=["GET"])
    for path, action in actions.ACTIONS.items():
        routes.add_api_route(path, site.action_endpoint(action), methods=["POST"])
    routes.add_api_route("/board/changes", site.guarded(site.changes), methods=["GET"])
    routes.add_api_route("/board/sign-in", site.guarded(site.sign_in), methods=["POST"])
    routes.add_api_route("/board/sign-out", site.guarded(sessions.sign_out), methods=["POST"])
    routes.add_api_route("/board/static/{name}", site.guarded(assets.serve), methods=["GET"])
    routes.add_api_route("/board/sign-in", site.guarded(sessions.go_on), methods=["GET"])
    # Last, so that any other address gets a page and not the API's JSON.
    routes.add_api_route("/board/{rest:path}", site.guarded(pages.missing), methods=["GET"])
    return routes
