// Loaded into Kaleido's page, so that it exports what the report's own button saves.

const toImage = Plotly.toImage;
Plotly.toImage = async (figure, options) => toImage({ ...figure, ...(await forPrint(figure, options)) }, options);
