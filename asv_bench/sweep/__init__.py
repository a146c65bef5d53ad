"""Every public call beside its nearest peer, on inputs that nothing was tuned to."""
