"""`routed` and `routedctl`: argument parsing and printing only."""
