"""`unflip review`: a page on which to check rows, and the local server behind it."""

from unflip.app.server.serving import serve

__all__ = ["serve"]
