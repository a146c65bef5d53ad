"""Lloyd's algorithm and its seeding, for any estimator or engine that needs centres."""
