"""Working state that a job leaves with a block on a Dask worker, to save time in the next pass."""

from typing import Any

# Of a worker's memory limit. Dask cannot count a memo, and spills blocks from 0.7 of the limit on.
_SPARE_SHARE = 0.5


class Memo(dict[Any, Any]):
    """It is lost when the block is moved or spilled, so no result may depend on it."""

    def __reduce__(self) -> Any:
        return Memo, ()

    @staticmethod
    def has_room(size: int) -> bool:
        from distributed import get_worker

        worker = get_worker()
        limit = worker.memory_manager.memory_limit or 0
        return worker.monitor.get_process_memory() + size < _SPARE_SHARE * limit
