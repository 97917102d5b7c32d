"""The board's styles, scripts and icon."""

from functools import cache
from importlib.resources import files

from fastapi import Request, Response

from coordinator.render import svg
from datalayer import NotFound

MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _contents() -> dict[str, bytes]:
    found = [*files(__package__).joinpath("static").iterdir(), files(svg).joinpath("picture.css")]
    return {file.name: file.read_bytes() for file in found if file.name.rpartition(".")[2] in MEDIA_TYPES}


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _contents():
        raise NotFound("the board has no such file")
    return Response(_contents()[name], media_type=MEDIA_TYPES[name.rpartition(".")[2]])
