"""What the service tells its operators: logs, metrics, spans and prompt hashes.

The supervisor makes one `SharedMetrics`, and every worker counts on a row of its own:

    observer.check(log_prompt_hashes)                 # raises TelemetryError, whose text is for the operator
    metrics = held.enter_context(SharedMetrics.create(rows=workers))
    public = [web.metrics.routes(metrics, [Source("snapshot", lambda: snapshot_readings(rollout.status)), ...])]

Workers inherit `metrics.descriptor` (`pass_fds`), under the same number. Worker i has row i:

    observer = held.enter_context(Observer(Tally(descriptor, row), log_prompt_hashes=...))
    observer.decided(ruling, incoming, classifier_seconds)   # once the decision has its id and its record
    observer.refused(problem)                                # for each `Refusal`, and as the server's `on_refusal`

A new counter or histogram is a line in `catalogue` and a call of `observer.tally.add` or `.observe`. A value that the
supervisor can read when it is scraped is a `Reading`.
"""
