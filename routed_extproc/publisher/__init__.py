"""The process that signs snapshots and serves them to routers."""
