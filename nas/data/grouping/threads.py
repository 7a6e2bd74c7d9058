"""Work on many images, a chunk to a core."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from nas.system.cpu import usable_cores


def map_chunks[T](work: Callable[[slice], T], count: int, chunk: int) -> Iterator[T]:
    """`work` on each stretch of `count` things, in order."""
    with ThreadPoolExecutor(min(8, usable_cores())) as pool:  # More threads than cores fight for the GIL.
        yield from pool.map(work, (slice(start, min(start + chunk, count)) for start in range(0, count, chunk)))
