"""Figures as SVG and PDF files, through Kaleido, which is Plotly's export, and a Chrome."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from nas.reporting.exhibits import Figure
from nas.reporting.figures.style import as_plotly, print_size
from nas.system.files import write_whole
from search_spaces.errors import InputError

_SCRIPTS = [Path(__file__).parent.with_name("assets") / name for name in ("fitting.js", "print.js", "kaleido.js")]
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
        async with Kaleido(page_generator=page) as browser:
            for figure in figures:
                for kind in ("svg", "pdf"):
                    image = await browser.calc_fig(as_plotly(figure), {"format": kind} | print_size(figure))
                    write_whole(folder / f"{figure.name}.{kind}", image)
    except (ChromeNotFoundError, BrowserFailedError):
        raise InputError(
            f"{_WRITTEN} Chrome or Chromium, and none would start. Install one, run `plotly_get_chrome`, or set "
            "BROWSER_PATH to yours."
        ) from None
