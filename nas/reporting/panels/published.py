"""What the ShortNet paper gives for the pins that are its networks."""

from nas.reporting.exhibits import Panel, Table, number
from nas.reporting.findings import Findings
from search_spaces.costs import count_costs
from search_spaces.presets import PUBLISHED, name_from_key, resolve_architecture

_SOURCE = (
    "From Ju et al., Connection Reduction of DenseNet for Image Recognition (2022): the best test epoch of 200, and "
    "100 images on an RTX 3050. Counts are for 32×32 images and 10 classes."
)


def published_panel(findings: Findings) -> Panel:
    rows = {}
    for pin in findings.study.settings.pins:
        if published := PUBLISHED.get(name := name_from_key(pin.key)):
            costs = count_costs(resolve_architecture(name))
            rows[name] = {
                "network": name,
                "CIFAR-10 error %": number(published.cifar10_error, "{:.2f}"),
                "SVHN error %": number(published.svhn_error, "{:.2f}"),
                "ms": number(published.cifar10_ms, "{:.2f}"),
                "“Flops”, M": number(published.mega_flops, "{:.2f}"),
                "our MACs, M": number(costs.macs / 1e6, "{:.2f}"),
                "our parameters": number(costs.params),
            }
    tables = [Table("published", "Published figures, and our counts", _SOURCE, list(rows.values()))] * bool(rows)
    note = f"{_SOURCE} They can't be compared with the errors and latencies above."
    return Panel("The paper's figures", note, tables, is_folded=True)
