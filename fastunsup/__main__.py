"""``python -m fastunsup``."""

from .serving import main

if __name__ == "__main__":
    main()
