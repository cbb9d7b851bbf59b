"""Draw the NumPy engine's table in docs/benchmarks.md. Run as `python -m benchmarks.plot`."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
ROW = re.compile(r"^\| `(\w+)` \| [\d.]+ \| [\d.]+ \((.+?)x\) \| [\d.]+ \((.+?)x\) \|", re.M)


def main() -> None:
    names, *columns = zip(*ROW.findall(PAGE.read_text().partition("## The NumPy engine")[2]))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "xdsl_ext"})
    figure, axes = plt.subplots(figsize=(7, 3.2), layout="constrained")
    positions = np.arange(len(names))
    for shift, label, ratios in zip((-0.2, 0.2), ("As written", "Fused"), columns):
        axes.bar_label(axes.bar(positions + shift, np.float64(ratios), 0.4, label=label), ratios)
    axes.axhline(1, color="gray", linestyle="--", linewidth=1, zorder=0, label="Hand-written NumPy")
    axes.set_xticks(positions, names)
    axes.set_ylabel("Relative time (lower is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
