"""From a study to what people read: sentences, tables and the report. Nothing here needs torch."""
