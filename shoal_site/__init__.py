"""Settings, URLs and the ASGI application. Nothing imports this package."""
