from screening_assets.compiled import compiled


def test_a_function_that_cannot_be_cached_is_still_compiled():
    """Numba finds no folder for code without a file, just as it finds none on a read-only system."""
    exec("def double(x): return 2 * x", names := {})
    double = compiled()(names["double"])
    assert double(21) == 42
    assert double.nopython_signatures
