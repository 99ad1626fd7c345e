"""The `looplift` command."""

import signal
import sys

from ._native import run_command_line


def main() -> int:
    """Runs the command with this process's arguments, and returns its exit status."""
    # Python would notice Ctrl-C only once the command had ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command_line(sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
