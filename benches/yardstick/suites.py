"""What the yardstick runs, and the command-line options that choose among it."""

import argparse
from pathlib import Path

HERE = Path(__file__).parent

# The folders of workloads. Looking at `held_out` while tuning the compiler would spoil it.
FOLDERS = {
    "workloads": "Core workloads",
    "held_out": "Held-out workloads",
    "siblings": "Sibling workloads",
    "more": "More workloads",
}

# Each run's heading, size and thread count.
RUNS = {
    "large": ("Large", "large", 1),
    "threads": ("Large, 2 threads", "large", 2),
    "small": ("Small", "small", 1),
}


def workloads(folder: str, names: list[str]) -> list[Path]:
    """The folder's workloads that have one of these names, or all if there are none."""
    paths = sorted((HERE / folder).glob("*.py"))
    return [path for path in paths if not names or path.stem in names]


def parse_choice(parser: argparse.ArgumentParser, folders: list[str]) -> argparse.Namespace:
    """Parses the command line, with options for choosing workloads added to the parser's own."""
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--folders", nargs="+", choices=folders, default=folders)
    options = parser.parse_args()
    known = {path.stem for folder in options.folders for path in workloads(folder, [])}
    if unknown := set(options.names) - known:
        parser.error(f"no workload is called {', '.join(sorted(unknown))} in these folders")
    return options
