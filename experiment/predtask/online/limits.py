"""How much one address or one page may ask for. Addresses are kept in memory only, and only while they count."""

import threading
import time

MOST_REMEMBERED = 100_000


class Allowance:
    """Each asker may have `burst` at once, and gets `rate` a second back."""

    def __init__(self, burst: float, rate: float) -> None:
        self._cost, self._credit = 1 / rate, burst / rate
        self._paid_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def take(self, asker: str = "") -> bool:
        with self._lock:
            now = time.monotonic()
            until = max(self._paid_until.pop(asker, now), now)
            allowed = until + self._cost <= now + self._credit + 1e-6
            self._paid_until[asker] = until + self._cost * allowed
            # The one who asked longest ago comes first.
            oldest = next(iter(self._paid_until))
            if self._paid_until[oldest] < now or len(self._paid_until) > MOST_REMEMBERED:
                del self._paid_until[oldest]
            return allowed
