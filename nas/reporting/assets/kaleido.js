// Loaded into Kaleido's page, so that it exports what the report's own button saves.

const toImage = Plotly.toImage;
Plotly.toImage = async (figure, options) => toImage({ ...figure, ...(await forPrint(figure, options)) }, options);

// With Kaleido's own margins, a PDF is shrunk, and a wide one loses its last lines.
document.head.appendChild(document.createElement("style")).textContent = "@page { margin: 0 } img { display: block }";
