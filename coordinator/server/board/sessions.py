"""Browser sessions: cookies, security headers and protection against cross-site requests (CSRF)."""

from urllib.parse import quote, unquote, urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from coordinator.server.auth import Caller, Forbidden, Unauthorised
from coordinator.server.store_pool import StorePool

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
TOLD_SECONDS = 30


def _cookie_name(request: Request, what: str) -> str:
    """The cookie's name. It includes the port, because browsers share cookies among all ports of a host."""
    return f"jetpack_{what}_{request.url.port or ''}"


def remember(request: Request, response: Response, what: str, value: str, seconds: int | None = None) -> None:
    secure = request.url.scheme == "https"
    name = _cookie_name(request, what)
    response.set_cookie(name, quote(value, safe=""), seconds, httponly=True, samesite="lax", secure=secure)


def tell(request: Request, response: Response, message: str) -> None:
    """Have the page that an action leads to say what was done."""
    remember(request, response, "told", message, TOLD_SECONDS)


def told(request: Request) -> str:
    """A page that only refreshes itself, perhaps in another tab, leaves the message to the one that acted."""
    if request.method != "GET" or request.headers.get("x-board") == "refresh":
        return ""
    return _read_cookie(request, "told")


def forget_told(request: Request, response: Response) -> None:
    """If a script's action has led to another page, the browser is about to ask for that page again."""
    is_elsewhere = own_page(request.headers.get("referer")) != own_page(str(request.url))
    comes_again = request.headers.get("x-board") == "action" and is_elsewhere
    if told(request) and not comes_again:
        response.delete_cookie(_cookie_name(request, "told"))


def _read_cookie(request: Request, what: str) -> str:
    return unquote(request.cookies.get(_cookie_name(request, what), ""))


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


async def identify(pool: StorePool, request: Request) -> Caller:
    secret = _bearer(request) or _read_cookie(request, "token")
    if not secret:
        raise Unauthorised
    caller = await pool.identify(secret)
    return caller if caller.bound else caller.within(_read_cookie(request, "org") or None)


def require_own_origin(request: Request) -> None:
    """Refuse a cross-origin request. SameSite cookies are not enough: all ports of localhost count as one site."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if site:
        own = site == "same-origin"
    elif origin:
        own = origin.partition("://")[2] == request.headers.get("host")
    else:
        own = bool(_bearer(request))
    if not own:
        raise Forbidden("this request did not come from the board's own pages. Open the board and try there")


def own_page(address: str | None) -> str:
    """Reduce an address to a path and query on the board, to prevent an open redirect."""
    try:
        parts = urlsplit(address or "")
    except ValueError:
        return "/"
    path = parts.path if parts.path.startswith("/board/") else "/"
    return f"{path}?{parts.query}" if parts.query else path


def signed_in(request: Request, secret: str, page: str) -> Response:
    response = RedirectResponse(own_page(page), 303)
    remember(request, response, "token", secret)
    response.delete_cookie(_cookie_name(request, "org"))
    return response


async def go_on(request: Request) -> Response:
    """Redirect a GET of the sign-in address, which stays in the browser's address bar after a refused sign-in."""
    return RedirectResponse(own_page(request.query_params.get("page")), 303)


async def sign_out(request: Request) -> Response:
    response = RedirectResponse("/", 303)
    for what in ("token", "org"):
        response.delete_cookie(_cookie_name(request, what))
    return response
