"""Time and peak memory of everything public, beside a peer or one pass over the input.

From 10,000 rows of 10 classes and 20 dense float64 columns, one axis varies at a time. A step is
flagged where ten times the rows cost over twelve times the time or the memory.
"""

import tempfile
from fnmatch import fnmatch
from functools import cache
from itertools import pairwise

from benchmarks.common import conclude, make_parser, print_table
from benchmarks.entries import ENTRIES, Input, Shape, prepare
from benchmarks.meter import measure

ROWS, CLASSES = (200, 1_000, 10_000, 100_000, 1_000_000), (2, 10, 100, 1_000)
AXES = ("rows", "classes", "kind", "dtype")
MAX_GROWTH = 12
FLOORS = {"seconds": 0.002, "megabytes": 10}  # less than this cannot be measured well


def shapes(entry, axes, max_rows):
    """Return the base shape, and then the others along each axis that applies."""
    base = Shape(rows=min(Shape().rows, max_rows))
    values = {
        "rows": [rows for rows in ROWS if rows <= min(entry.max_rows, max_rows)],
        "classes": [classes for classes in CLASSES if 10 * classes <= base.rows],
        "kind": entry.kinds,
        "dtype": ["float32"] if entry.part in ("X", "proba") else [],
    }
    axes = [axis for axis in entry.axes if axis in axes]
    varied = [base._replace(**{axis: value}) for axis in axes for value in values[axis]]
    return list(dict.fromkeys([base, *varied]))


def describe(shape, base):
    changed = {axis for axis in AXES if getattr(shape, axis) != getattr(base, axis)}
    if changed <= {"rows"}:
        return f"{shape.rows:,} rows"
    return f"{shape.classes:,} classes" if "classes" in changed else getattr(shape, changed.pop())


def show(cost):
    if cost.failure:
        return cost.failure
    seconds = f"{cost.seconds:.1f} s" if cost.seconds >= 1 else f"{1000 * cost.seconds:.3g} ms"
    return f"{seconds}, {cost.megabytes:,.0f} MB"


def steep_steps(costs):
    """Describe each tenfold step in rows that costs too much. `costs` maps shapes to costs."""
    for small, large in pairwise(sorted(costs, key=lambda shape: (shape[1:], shape.rows))):
        if large == small._replace(rows=10 * small.rows):
            for unit, floor in FLOORS.items():
                growth = getattr(costs[large], unit) / max(getattr(costs[small], unit), floor)
                if growth > MAX_GROWTH:
                    yield f"{growth:.0f}× the {unit} at {large.rows:,} rows"


def contains(shape, other):
    return shape[2:] == other[2:] and shape.rows >= other.rows and shape.classes >= other.classes


def sweep(name, cost_of, args):
    """Return an entry's row of the table for each shape, and its flags."""
    entry, costs, too_slow, rows, flags = ENTRIES[name], {}, {}, {}, []
    chosen = shapes(entry, args.axes, args.max_rows)
    for shape in chosen:
        ours = costs[shape] = cost_of(name, entry.part, shape)
        peer = entry.peer if shape.kind in entry.peer_kinds else "one pass"
        # A peer that ran out of time will do so again with more rows or classes.
        known = [cost for small, cost in too_slow.items() if contains(shape, small)]
        theirs = known[0] if known else cost_of(peer, entry.part, shape)
        if theirs.failure.startswith("over"):
            too_slow[shape] = theirs
        where = entry.about or describe(shape, chosen[0])
        print(f"{name}, {where}: {show(ours)}; {peer} {show(theirs)}", flush=True)
        ratio = "" if ours.failure or theirs.failure else f"{ours.seconds / theirs.seconds:,.1f}"
        rows[shape] = {
            "entry": name,
            "input": where,
            "unflip": show(ours),
            "beside": peer,
        } | {"its cost": show(theirs), "ratio of times": ratio}
        if ours.failure:
            flags.append(f"{where}: {ours.failure}")
    return rows, [f"{name}, {flag}" for flag in (*flags, *steep_steps(costs))]


def main():
    parser = make_parser(__doc__)
    names = f"any of {', '.join(ENTRIES)}, or a pattern such as 'audit*'"
    parser.add_argument("entries", nargs="*", metavar="ENTRY", default=["*"], help=names)
    parser.add_argument("--axes", nargs="+", choices=AXES, default=AXES)
    parser.add_argument("--max-rows", type=int, default=ROWS[-1])
    parser.add_argument("--timeout", type=float, default=120, help="seconds; a peer gets half")
    args, rows, largest, flags = parser.parse_args(), [], [], []
    for pattern in args.entries:
        if not any(fnmatch(name, pattern) for name in ENTRIES):
            parser.error(f"no entry matches {pattern}")

    with tempfile.TemporaryDirectory() as folder:

        @cache  # entries share peers
        def cost_of(name, part, shape):
            data = Input(folder, shape)
            data.write(part)
            return measure(
                prepare, name, part, data, timeout=args.timeout / (1 if name in ENTRIES else 2)
            )

        for name in ENTRIES:
            if any(fnmatch(name, pattern) for pattern in args.entries):
                new_rows, new_flags = sweep(name, cost_of, args)
                rows += new_rows.values()
                largest.append(new_rows[max(new_rows, key=lambda shape: shape.rows)])
                flags += new_flags
    print_table("Every measurement", rows)
    print_table("Each entry on its most rows", largest)
    return conclude(flags)
