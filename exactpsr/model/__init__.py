"""Systems, their sequences and memory schemes, and memory-PSRs."""
