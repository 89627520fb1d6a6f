"""The certificate format, the reference checker that stands alone, and the fast checker."""
