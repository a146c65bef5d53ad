"""Noticing that other work competes for the cores, or for the GIL.

A call on Numba's pool ends only when every thread has reported, and the others spin meanwhile. If
the system has paused one, a call of 50 microseconds takes a whole time slice. So the pool has an
account: work pays into it and stalls draw on it. While it is in debt calls avoid the pool, and
their time repays it. All is counted in seconds of kernel time, so that a service which is called
once a minute does not forget between calls.
"""

# Waking a sleeping thread on an idle core takes less than this.
STALL_SECONDS = 5e-4
# Stalls may add this share to the time of the work. A lower one comes back to the pool later.
_TOLERATED_SHARE = 0.05
# Bounds on the balance: how long a stall an idle machine is forgiven, and how soon a crowd is.
_MAX_CREDIT_SECONDS = 4e-3
_MAX_DEBT_SECONDS = 1e-2


class PoolAccount:
    def __init__(self) -> None:
        self.crowded = False
        # Calls too short to have stalled only add their seconds here, which is quicker.
        self.unrecorded = 0.0
        self._balance = 0.0

    def record(self, worked: float, waited: float = 0.0) -> None:
        """One call's seconds of work, and those in which it had none left but could not return."""
        balance = self._balance + _TOLERATED_SHARE * (self.unrecorded + worked)
        balance = min(balance, _MAX_CREDIT_SECONDS) - (waited if waited > STALL_SECONDS else 0)
        self._balance = max(balance, -_MAX_DEBT_SECONDS)
        self.unrecorded = 0.0
        self.crowded = balance < 0


ACCOUNT = PoolAccount()
