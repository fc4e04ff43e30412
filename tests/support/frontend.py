"""The browser example, served from an origin of its own."""

import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.support.data import ROOT


@cache
def frontend_origin():
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT / "examples" / "browser")
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
