"""Tests keep the machine busy themselves, so their processes take every timing for undisturbed."""

import math

from nas.timing import disturbance

LIMITS = {name: getattr(disturbance, name) for name in ("MAX_WAITING", "MAX_DRIFT", "MAX_SLOWDOWN")}
vars(disturbance).update(dict.fromkeys(LIMITS, math.inf))
