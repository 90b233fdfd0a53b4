"""Each module here registers rows with `@row`, and imports its peers only when a row runs."""
