"""Run one part, or with no arguments the accuracy suites and the speed jobs."""

import argparse
import subprocess
import sys
from importlib import import_module

PARTS = {
    "accuracy": "test error, T and wrong labels, beside cleanlab and biquality-learn",
    "probabilities": "audit_labels on a network's out-of-fold probabilities",
    "speed": "fourteen jobs beside the peers",
    "coverage": "how often an audit's intervals hold the truth",
    "cleaning": "wrong labels left after rounds of review, beside cleanlab",
    "slices": "how often `error_slices` names a planted rule, and invents none",
    "small_tables": "plain flips in 100 to 1,000 rows, beside cleanlab",
    "ablation": "what each mechanism of the estimator adds",
    "sweep": "time and memory of everything public, one axis at a time",
    "large": "four inputs of a million rows or a billion cells",
    "natarajan": "the results of Natarajan et al. (2013)",
    "votes": "several labels a row, beside the majority vote and crowd-kit",
    "command": "what a first `unflip audit` says, and the command's speed",
    "review": "the review page and the workbook, with a simulated reviewer",
    "network": "a convolutional network with unflip.torch; needs PyTorch",
    "images": "`unflip audit` on a folder of pictures; needs the `images` extra",
    "text": "unflip's TF-IDF beside scikit-learn's, and what a pretrained model adds",
    "evaluation_from_audit": "the same as the next, where an audit has estimated T",
    "evaluation_coverage": "how often a corrected score's interval holds the truth",
}


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=f"{__doc__} A part exits with 1 if it misses a target.",
        epilog="\n".join(f"  {name:23}{text}" for name, text in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("part", nargs="?", choices=PARTS, metavar="PART", help="see PART --help")
    part = parser.parse_args(sys.argv[1:2]).part
    if part is None:
        command = [sys.executable, "-m", "benchmarks"]
        return any([subprocess.call([*command, name]) for name in ("accuracy", "speed")])  # noqa: C419
    sys.argv[:2] = [f"benchmarks {part}"]
    return import_module(f"benchmarks.{part}").main()


if __name__ == "__main__":
    sys.exit(main())
