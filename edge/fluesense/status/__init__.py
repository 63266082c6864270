"""The read-only status page, `/metrics` and `/health`. It pulls from the gateway; no scan waits for it."""
