"""Computes the whole grid, on every core."""

from bsync.calibration import grid, stored

if __name__ == "__main__":
    stored.write(grid.cells(), stored.default_path())
    print(f"Wrote {stored.default_path()}.")
