"""What publishers and routers agree on unless they are told otherwise."""

AUDIENCE = "default"
POLL_SECONDS = 5.0
RESIGN_SECONDS = 60.0
PUBLISHER_ADDRESS = "127.0.0.1:8090"
PUBLISHER_PATH = "/snapshot"
