"""Host calls that belong to no family."""

from docc.library.routines import like_first, routine

routine("numpy:i0", "np.i0(x)", "np.i0(s)", shapes=like_first)
routine(
    "numpy:packbits",
    *("np.packbits(p)", "np.packbits(m > 0, 1, bitorder='little')"),
    parameters=["a", "axis"],
)
routine(
    "numpy:unpackbits",
    *("np.unpackbits(np.packbits(p), count=n)", "np.unpackbits(np.packbits(m > 0, 1), 1)"),
    parameters=["a", "axis"],
)
