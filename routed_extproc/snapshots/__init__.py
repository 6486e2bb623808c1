"""Where snapshots come from: loading and watching."""
