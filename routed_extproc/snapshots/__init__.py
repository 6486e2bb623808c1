"""Where snapshots come from: resource files that are watched, or a publisher that signs them."""
