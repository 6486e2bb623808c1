"""From a request to its answer and its record, whatever the transport."""
