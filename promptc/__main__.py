"""Makes `python -m promptc` the same as the `promptc` command."""

from promptc.cli.main import main

if __name__ == "__main__":
    main(prog_name="promptc")
