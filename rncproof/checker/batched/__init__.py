"""The arithmetic of `forms/` once more, for many forms at a time, in NumPy's 64-bit integers.

It gives the very same integers. Only `read_roughly` gives wider intervals, which decide no more
than what need not be read. It is imported only under `use_numpy`, and may be deleted.

NumPy's integers wrap round in silence, so overflow is excluded by bounds that are checked.
Every array that is shifted or multiplied is `int64`, also where NumPy's default is narrower.

- Every number in a block of forms is below 2⁵⁵, and so is each form's Σ |gᵢ| (`Block.checked`).
- Two large numbers are multiplied only in `products.py`, which is given bounds on them. Its
  results stay below 2⁵⁷ + 2²⁶, and for generators so do their Σ |gᵢ|.
- A formula of section 10 adds fewer than 32 such numbers and biases, which stays below 2⁶³.

Where a bound fails, `TooLargeError` sends the batch to `forms/`. That alone applies the rule
`range`, whose limit of 2⁵⁸ is beyond these bounds.
"""
