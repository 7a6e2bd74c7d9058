"""`nas COMMAND`. Each command also runs as `python -m nas.COMMAND`."""

from nas.check import check
from nas.cli.app import run
from nas.export import export
from nas.fetch import fetch
from nas.latency import latency
from nas.predict import predict
from nas.report import report
from nas.retrain import retrain
from nas.search import search
from nas.show import show


def main() -> None:
    run(search, report, retrain, show, latency, export, predict, fetch, check)


if __name__ == "__main__":
    main()
