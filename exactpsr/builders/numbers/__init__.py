"""How typed numbers, floats and expressions become exact scalars. docs/reference/numbers.md has the rules.

Rounding breaks linear dependences, so `0.333333` taken at its word can raise a model's rank. Reading
therefore asks what each number was meant to be. In the order in which they act:

- `numerals`, `python_values` and `expressions` give one number's exact value, and how it was written.
- `table` holds a model's distinct numbers.
- `simple` decides which decimals stand for simple fractions.
- `rows` makes each row of probabilities sum to exactly 1, or refuses it.
- `printing` decides whether what remains is exact or rounded, and how coarsely.
"""
