"""Computes the grids. With an argument, only that of `votes` or of `expected` values."""

import sys

from calibration import expected_grid, grid, stored, vote_grid

if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["votes"], ["expected"]):
        sys.exit("Usage: cd notebooks && python -m calibration [votes | expected]")
    if not sys.argv[1:]:
        stored.write(grid.cells(), stored.default_path())
        print(f"Wrote {stored.default_path()}.")
    for name, voters in {"votes": vote_grid, "expected": expected_grid}.items():
        if sys.argv[1:] in ([], [name]):
            voters.write(voters.cells(), voters.default_path())
            print(f"Wrote {voters.default_path()}.")
