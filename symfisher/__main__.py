"""`python -m symfisher` is the command line."""

from symfisher.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
