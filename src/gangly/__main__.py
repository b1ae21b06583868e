"""The entry point of the `gangly` command, and of `python -m gangly`."""

import gc


def main() -> None:
    # Start-up is nearly all imports, whose objects live for good: collecting them is wasted time.
    gc.set_threshold(100_000)
    from gangly._cli.main import gangly

    gangly(prog_name="gangly")


if __name__ == "__main__":
    main()
