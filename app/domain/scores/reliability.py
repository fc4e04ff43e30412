"""Which of pass@k and pass^k are shown. The CLI uses this too, so it loads no NumPy."""

_USUAL = (1, 2, 3, 4, 5, 10, 20, 50)


def shown_ks(trials: list[int]) -> list[str]:
    """Choose the values of k for these Trial counts. With one Trial there are none to show."""
    most = max(trials, default=1)
    ks = {*trials, *(k for k in _USUAL if k < most)} if most > 1 else ()
    return [str(k) for k in sorted(ks)]
