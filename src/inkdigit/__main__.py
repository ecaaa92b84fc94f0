"""`python -m inkdigit` runs the command."""

from inkdigit.cli import main

if __name__ == "__main__":
    main()
