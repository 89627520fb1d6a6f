"""Ranks, core tests, memories, landmarks, schemes and rewards.

One call of `analyze` goes as follows. `api/load.py` has a reader make a `LinearSystem`, and
`rounding/analysis.py` may replace a rounded one by its reduced model. Then:

1. `retry` chooses a prime near 2^20, where products in float64 are exact. The rest is repeated with another
   if this one is *unlucky*: if it divides a denominator or a minor, so that the checker refuses.
2. `spaces` closes the tests under the steps, modulo the prime, and then the histories, in the quotient by
   what no test tells apart. With rewards as further seeds the same closure gives the reward rank, and on the
   difference of two models it decides equivalence.
3. `suffix_spans` finds each memory's span as an image of a shorter suffix's, so it needs no closure. Small
   memories are the blocks of one elimination, and observations that differ only by a weight on each state
   share one.
4. `algebra/lifting.py` makes the spans' bases exact. With the core sequences they form a `Decomposition`.
5. `certificates` writes the certificate, and `certificate/fast/` checks it: lower bounds by minors modulo the
   prime, and upper bounds by exact closure. Until then, everything is a guess.
6. `analysis` puts the decomposition in users' terms, and `report/analyses.py` prints it.
"""
