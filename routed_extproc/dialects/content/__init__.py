"""What the blocks and fields of a body mean. Gateways accept each other's, so all APIs share these."""
