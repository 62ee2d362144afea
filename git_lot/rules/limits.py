"""Sizes past which input is refused before it is parsed."""

CONTRACT_BYTES = 4_000_000
REPORT_BYTES = 256_000_000
RECEIPT_BYTES = 16_000_000
MESSAGE_BYTES = 1_000_000
CONFIG_BYTES = 16_000_000  # a project's own manifest, read to detect its suite
