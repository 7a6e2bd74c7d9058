"""Figures as SVG and PDF files, through Kaleido, which is Plotly's export, and a Chrome."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from nas.reporting.exhibits import Figure
from nas.reporting.figures.style import as_plotly, print_size
from nas.system.cpu import usable_cores
from nas.system.files import write_whole
from search_spaces.errors import InputError

_SCRIPTS = [Path(__file__).parent.with_name("assets") / name for name in ("fitting.js", "print.js", "kaleido.js")]
_MAX_TABS = 4
_WRITTEN = "The report and the tables are written, but the figures need"


def write_figures(figures: Sequence[Figure], folder: Path) -> None:
    with ThreadPoolExecutor(1) as thread:  # In a notebook, this thread has an event loop already.
        thread.submit(lambda: asyncio.run(_write(figures, folder))).result()


async def _write(figures: Sequence[Figure], folder: Path) -> None:
    try:
        from kaleido import Kaleido, PageGenerator
        from kaleido.errors import BrowserFailedError, ChromeNotFoundError
    except ImportError:
        raise InputError(f"{_WRITTEN} Kaleido: pip install 'connectivity-search[figures]'") from None
    # MathJax would come from the network, and read users' text as formulas.
    page = PageGenerator(mathjax=False, others=[(script, "utf-8") for script in _SCRIPTS])
    try:
        async with Kaleido(n=(tabs := min(_MAX_TABS, usable_cores())), page_generator=page) as browser:

            async def write_in_one_tab() -> None:
                for figure, kind in waiting:
                    image = await browser.calc_fig(as_plotly(figure), {"format": kind} | print_size(figure))
                    write_whole(folder / f"{figure.name}.{kind}", image)

            waiting = product(figures, ("svg", "pdf"))
            await asyncio.gather(*(write_in_one_tab() for _ in range(tabs)))
    except ChromeNotFoundError, BrowserFailedError:
        raise InputError(
            f"{_WRITTEN} Chrome or Chromium, and none would start. Install one, run `plotly_get_chrome`, or set "
            "BROWSER_PATH to yours."
        ) from None
