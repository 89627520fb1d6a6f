"""Ranks, core tests, memories, landmarks, schemes and rewards.

One call of `analyze` goes as follows. `api/load.py` has a reader make a `LinearSystem`, and
`rounding/analysis.py` may replace a rounded one by its reduced model. Then:

1. `retry` chooses a prime near 2^20, where products in float64 are exact. The rest is repeated with another
   if this one is *unlucky*: if it divides a denominator, or a determinant that shows a rank.
2. `spaces` lengthens tests a step at a time, modulo the prime, until their outcome vectors span nothing new.
   It then does the same for histories, taking those that no test tells apart as equal. With tests that may
   end in a reward, that search gives the reward rank. On the difference of two models it decides equivalence.
3. `suffix_spans` finds the span of the histories that end in each suffix, by applying the suffix's last step
   to the span of a shorter suffix. Those give the memories' ranks.
4. `algebra/lifting.py` makes the spans' bases exact. With the core sequences they form a `Decomposition`.
5. `certificates` writes the certificate, and `certificate/fast/` checks it. A rank is bounded from below by a
   *minor*, an invertible square of histories against tests, and from above by an exact space that no step
   leads out of. Until then, everything is a guess.
6. `analysis` puts the decomposition in users' terms, and `report/analyses.py` prints it.
"""
