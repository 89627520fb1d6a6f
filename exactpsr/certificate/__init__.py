"""The certificate format, and the checker that stands alone."""
