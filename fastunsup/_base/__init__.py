"""What every estimator is built on: its base class, progress, saved fields and warm-up."""
