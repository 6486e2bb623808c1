"""Names and sizes that the server and the gateway's configuration must agree on."""

DEFAULT_MAX_BODY_BYTES = 32 * 1024 * 1024
# Room, beside a body of the greatest size, for the rest of its gRPC message.
ENVELOPE_BYTES = 1024 * 1024
MAX_HINT_VALUE_BYTES = 1024

# The dynamic metadata that carries a decision to Envoy. It holds the decision headers, and the five keys below.
METADATA_NAMESPACE = "routed"
# What the access log hands back with the request's outcome.
TICKET_KEY = "ticket"
# Set if that outcome must be sent at once, and not in a batch.
URGENT_KEY = "urgent"
# What Envoy must know of the request to tell whether an error is the tier's fault or the caller's.
EXPOSURE_KEY = "exposure"
# The milliseconds that the upstream has to begin its answer.
TIMEOUT_KEY = "timeout"
# A note of the attempts so far. It is set if another attempt is to follow should this one fail.
OFFER_KEY = "offer"

# A gateway that can fail over hands that note back here, or `FIRST_ATTEMPT`. No caller can write metadata.
ATTEMPT_NAMESPACE = "routed.attempt"
TRIED_KEY = "tried"
FIRST_ATTEMPT = "none"
# Where Envoy puts an answer's usage, and what it issues: `id`, `container` and `resumption`.
ANSWER_NAMESPACE = "routed.answer"
# Where jwt_authn leaves verified claims.
JWT_NAMESPACE = "envoy.filters.http.jwt_authn"
DEFAULT_CLAIMS_KEY = "jwt_payload"
# The response code details of the router's own answers, which Envoy must not reword.
ANSWER_DETAILS = "routed_answer"
# The protocol does not say whether a filter will send response headers. One that will says so in this gRPC metadata.
RESPONSE_PHASE_METADATA = ("x-routed-response-headers", "send")
# What a route can demand as proof of a decision. Envoy removes this hop-by-hop header from every request before it
# chooses a route, however it is configured, so no caller can send it.
MARK = ("proxy-connection", "routed-decided")
# A listener whose routes demand the mark sets this header. Without it we send no mark, since a user's own routes might
# pass the mark on to the upstream.
WANTS_MARK_HEADER = "x-routed-wants-mark"
# A gateway that leaves callers' keys to the router sets this header, so that a router that checks none serves nobody.
WANTS_KEY_HEADER = "x-routed-wants-key"

HEALTH_CHECK_INTERVAL_SECONDS = 1
# The gateway gives up on the router after 10 s. The router gives up first, so that it can say why and count it.
# Storing the decision comes on top: half a second each for this host's file, for Valkey, and for noting what it missed.
DECISION_SECONDS = 8.0

# The files of a TLS directory, named as in a Kubernetes secret.
CERTIFICATE_FILE = "tls.crt"
KEY_FILE = "tls.key"
AUTHORITY_FILE = "ca.crt"
