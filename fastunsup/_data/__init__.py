"""Reading users' data: validation, frames and columns, and rows in memory, in a file or on Dask."""
