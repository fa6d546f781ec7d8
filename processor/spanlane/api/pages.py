"""The few small pages that the server writes itself."""

from html import escape

from fastapi.responses import HTMLResponse

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 26rem; margin: 18vh auto; padding: 0 1rem }
h1 { font-size: 1.3rem; margin: 0 0 .5rem }
input, button { font: inherit; width: 100%; box-sizing: border-box; padding: .55rem .7rem; margin-top: .6rem;
  border: 1px solid #8888; border-radius: 6px }
button { background: #2563eb; border: 0; color: #fff; cursor: pointer }
"""
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


def notice(title: str, text: str, status: int, markup: str = "") -> HTMLResponse:
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<title>{escape(title)} · spanlane</title><link rel="icon" href="data:,"><style>{_STYLE}</style>'
        f"<main><h1>{escape(title)}</h1><p>{escape(text)}</p>{markup}</main></html>"
    )
    return HTMLResponse(page, status, _HEADERS)


def sign_in(text: str = "Paste a viewer or admin key. This browser will remember it for 30 days.") -> HTMLResponse:
    """It posts to the address that was asked for, so the browser comes back to it, fragment and all."""
    form = (
        '<form method="post"><input type="password" name="spanlane_key" aria-label="Key" placeholder="Key" '
        'autocomplete="current-password" autofocus required><button>Sign in</button></form>'
    )
    return notice("Sign in to spanlane", text, 401, form)
