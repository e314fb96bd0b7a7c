"""The sampler's inner loops, compiled by Numba.

They work on raw addresses and records, never on arrays, so that they neither allocate nor count references.
`bayesd.engines.chains` owns the memory. They sit in a folder of their own because its hash keys their disk cache.
"""
