"""What the service tells its operators: logs, metrics and prompt hashes.

Workers count in `shared_metrics`, through `serving.observer`. To add a counter or a histogram, declare it in
`catalogue` and count it there. A value that the supervisor can read when it is scraped is a `readings.Reading`.
"""
